//! Commands: changes that a caller makes, and that are authorized again inside the write transaction.

use ai_memory_core::error::Result;
use ai_memory_store::auth::Caller;
use ai_memory_store::journal::{SingleChange, WriteTxn};

/// A change made on behalf of a caller. Pass it to
/// [`RequestContext::execute`](super::RequestContext::execute).
pub trait Command: Send + Sync + 'static {
    type Outcome: Send + 'static;

    /// Stages the change. `caller` and its ACL are up to date, and cannot change until the write transaction
    /// ends.
    fn execute(
        &self,
        caller: &Caller,
        txn: &mut WriteTxn,
    ) -> impl Future<Output = Result<Self::Outcome>> + Send;
}

pub(super) struct CallerCommand<D>(pub Caller, pub D);

impl<D: Command> SingleChange for CallerCommand<D> {
    type Outcome = D::Outcome;

    async fn apply(&self, txn: &mut WriteTxn) -> Result<D::Outcome> {
        let caller = self.0.recheck(txn).await?;
        self.1.execute(&caller, txn).await
    }
}
