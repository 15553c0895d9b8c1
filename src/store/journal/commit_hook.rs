//! Commit hooks: extra writes that must be committed atomically with a request's first change.

use std::sync::Arc;

use ai_memory_core::error::Result;
use futures::future::BoxFuture;

use super::{Change, SingleChange, WriteTxn};

/// A check and a write that accompany a request's changes, such as marking its signature or its approval as
/// used.
pub trait CommitHook: Send + Sync + 'static {
    /// Runs before the changes are applied. An error rejects all of them.
    fn check<'a>(&'a self, txn: &'a mut WriteTxn) -> BoxFuture<'a, Result<()>>;

    /// Runs after the changes if any was accepted, and can no longer reject them.
    fn apply<'a>(&'a self, txn: &'a mut WriteTxn) -> BoxFuture<'a, Result<()>>;
}

impl<T: CommitHook> CommitHook for Arc<T> {
    fn check<'a>(&'a self, txn: &'a mut WriteTxn) -> BoxFuture<'a, Result<()>> {
        T::check(self, txn)
    }

    fn apply<'a>(&'a self, txn: &'a mut WriteTxn) -> BoxFuture<'a, Result<()>> {
        T::apply(self, txn)
    }
}

/// A request's changes, wrapped with the commit hooks that must be committed with them.
pub struct WithCommitHooks<C> {
    pub hooks: Vec<Arc<dyn CommitHook>>,
    pub changes: Vec<C>,
}

impl<C: Change> SingleChange for WithCommitHooks<C> {
    type Outcome = Vec<Result<C::Outcome>>;

    async fn apply(&self, txn: &mut WriteTxn) -> Result<Vec<Result<C::Outcome>>> {
        for hook in &self.hooks {
            hook.check(txn).await?;
        }
        let outcomes = C::apply_all(&self.changes, txn).await?;
        if outcomes.iter().any(Result::is_ok) {
            for hook in &self.hooks {
                hook.apply(txn).await?;
            }
        }
        Ok(outcomes)
    }
}
