//! What a recall tells an agent: the current fact, how sure it is, and what lies a hop or a language away.

mod corrections;
mod current;
mod general;
mod honest;
