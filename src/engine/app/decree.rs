//! A change that a caller makes, and that its rights must still allow when it lands.

use ai_memory_core::error::Result;
use ai_memory_store::auth::Caller;
use ai_memory_store::journal::{Commit, SingleChange};

pub trait Decree: Send + Sync + 'static {
    type Outcome: Send + 'static;

    /// `caller` and its roster are current, and stay so until the commit ends.
    fn decide(
        &self,
        caller: &Caller,
        commit: &mut Commit,
    ) -> impl Future<Output = Result<Self::Outcome>> + Send;
}

pub(super) struct By<D>(pub Caller, pub D);

impl<D: Decree> SingleChange for By<D> {
    type Outcome = D::Outcome;

    async fn decide(&self, commit: &mut Commit) -> Result<D::Outcome> {
        let caller = self.0.recheck(commit).await?;
        self.1.decide(&caller, commit).await
    }
}
