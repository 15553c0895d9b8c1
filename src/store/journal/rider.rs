//! What must land in the same commit as a request's first change, or not at all.

use std::sync::Arc;

use ai_memory_core::error::Result;
use futures::future::BoxFuture;

use super::{Change, Commit, SingleChange};

/// Such as the spending of the request's signature, or of its approval.
pub trait Rider: Send + Sync + 'static {
    /// An error refuses the changes before any is decided.
    fn check<'a>(&'a self, commit: &'a mut Commit) -> BoxFuture<'a, Result<()>>;

    /// Runs if any of the changes is accepted, and can no longer refuse them.
    fn land<'a>(&'a self, commit: &'a mut Commit) -> BoxFuture<'a, Result<()>>;
}

impl<T: Rider> Rider for Arc<T> {
    fn check<'a>(&'a self, commit: &'a mut Commit) -> BoxFuture<'a, Result<()>> {
        T::check(self, commit)
    }

    fn land<'a>(&'a self, commit: &'a mut Commit) -> BoxFuture<'a, Result<()>> {
        T::land(self, commit)
    }
}

pub struct Ridden<C> {
    pub riders: Vec<Arc<dyn Rider>>,
    pub changes: Vec<C>,
}

impl<C: Change> SingleChange for Ridden<C> {
    type Outcome = Vec<Result<C::Outcome>>;

    async fn decide(&self, commit: &mut Commit) -> Result<Vec<Result<C::Outcome>>> {
        for rider in &self.riders {
            rider.check(commit).await?;
        }
        let outcomes = C::decide_all(&self.changes, commit).await?;
        if outcomes.iter().any(Result::is_ok) {
            for rider in &self.riders {
                rider.land(commit).await?;
            }
        }
        Ok(outcomes)
    }
}
