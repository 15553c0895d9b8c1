//! What the journal's stamps say about the wall clock, which may jump in either direction.

use ai_memory_core::error::Result;
use ai_memory_core::model::Time;

use super::{Commit, SingleChange, head_seen_by, last_before};
use crate::db::{Conn, Sql};

/// A gap in the journal that is longer than this may be a jump of the clock.
const USUAL_GAP_SECS: i64 = 86_400;
/// So long must a new time have lasted before anything is erased by it.
const CONFIRMED_AFTER_SECS: i64 = 3600;

async fn stamp_at(conn: &mut Conn, position: i64) -> Result<Option<Time>> {
    let query = Sql::new("SELECT stamp FROM journal WHERE tenant_id = @tenant AND position = ?");
    conn.optional(query.bind(position)).await?.map(|row| row.time("stamp")).transpose()
}

/// For a hybrid clock that is ahead: whether the wall clock once ran fast, rather than being slow now. A fast
/// spell leaves a short run of stamps after a long gap. A clock that was set back lands within real history.
pub(super) async fn once_ran_fast(conn: &mut Conn, clock: Time) -> Result<bool> {
    // A wrong time zone puts a clock a day back as easily as forward, and such a lead is soon over.
    if clock.seconds_since(Time::now()) < (2 * USUAL_GAP_SECS) as _ {
        return Ok(false);
    }
    let last_due = last_before(conn, Time::horizon()).await?;
    let first_ahead = stamp_at(conn, last_due + 1).await?.unwrap_or(clock);
    Ok(last_due > 0 && first_ahead.seconds_since(Time::now()) > clock.seconds_since(first_ahead))
}

/// The latest time by which anything may be erased. It is now, unless the journal has only just leapt to it.
pub async fn confirmed_time(conn: &mut Conn) -> Result<Time> {
    let now = Time::now();
    let witness = last_before(conn, now.plus_seconds(-CONFIRMED_AFTER_SECS)).await?.max(1);
    Ok(stamp_at(conn, witness).await?.map_or(now, |stamp| now.min(stamp.plus_seconds(USUAL_GAP_SECS))))
}

/// Whether the journal has an entry from about now, which will confirm this time in an hour.
pub async fn has_witnessed_now(conn: &mut Conn) -> Result<bool> {
    let position = head_seen_by(conn).await?.position;
    Ok(stamp_at(conn, position)
        .await?
        .is_none_or(|stamp| stamp > Time::now().plus_seconds(-CONFIRMED_AFTER_SECS)))
}

/// Brings the hybrid clock back to the wall clock, on an admin's word that this is right.
pub struct Rewind;

impl SingleChange for Rewind {
    type Outcome = ();

    async fn decide(&self, commit: &mut Commit) -> Result<()> {
        commit.rewind();
        Ok(())
    }
}
