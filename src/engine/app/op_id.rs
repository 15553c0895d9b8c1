//! The typed name of an operation, which the server and its clients share.

use std::marker::PhantomData;

/// An operation's name, with its request type `I` and its response type `O`. The handler and every caller
/// use the same constant, so they cannot disagree about a field.
pub struct OpId<I, O> {
    pub name: &'static str,
    types: PhantomData<fn(I) -> O>,
}

impl<I, O> OpId<I, O> {
    pub const fn new(name: &'static str) -> Self {
        Self { name, types: PhantomData }
    }
}

// Deriving these would require them of `I` and `O` too.
impl<I, O> Clone for OpId<I, O> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<I, O> Copy for OpId<I, O> {}
