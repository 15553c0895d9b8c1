//! Uses the journal's stamps to detect jumps of the wall clock, in either direction.

use ai_memory_core::error::Result;
use ai_memory_core::model::Time;

use super::{SingleChange, WriteTxn, last_before, read_head};
use crate::db::{Conn, Sql};

/// A gap in the journal that is longer than this may be a jump of the clock.
const MAX_NORMAL_GAP_SECS: i64 = 86_400;
/// How long a new time must have lasted before it is trusted for erasing anything.
const CONFIRMED_AFTER_SECS: i64 = 3600;

async fn stamp_at(conn: &mut Conn, position: i64) -> Result<Option<Time>> {
    let query = Sql::new("SELECT stamp FROM journal WHERE tenant_id = @tenant AND position = ?");
    conn.optional(query.bind(position)).await?.map(|row| row.time("stamp")).transpose()
}

/// Given a hybrid clock that is ahead of the wall clock, decides whether the wall clock ran fast earlier or
/// is slow now. A fast clock leaves a short run of stamps after a long gap, whereas a clock that was set back
/// falls within real history.
pub(super) async fn once_ran_fast(conn: &mut Conn, clock: Time) -> Result<bool> {
    // Ignore a lead of under two days. A wrong time zone can move a clock back as easily as forward, and such
    // a lead soon passes.
    if clock.seconds_since(Time::now()) < (2 * MAX_NORMAL_GAP_SECS) as _ {
        return Ok(false);
    }
    let last_due = last_before(conn, Time::max_plausible()).await?;
    let first_ahead = stamp_at(conn, last_due + 1).await?.unwrap_or(clock);
    Ok(last_due > 0 && first_ahead.seconds_since(Time::now()) > clock.seconds_since(first_ahead))
}

/// Returns the time to use when deciding what to erase. It is the current time, unless the journal shows that
/// the clock jumped forward recently.
pub async fn confirmed_time(conn: &mut Conn) -> Result<Time> {
    let now = Time::now();
    let witness = last_before(conn, now.plus_seconds(-CONFIRMED_AFTER_SECS)).await?.max(1);
    Ok(stamp_at(conn, witness).await?.map_or(now, |stamp| now.min(stamp.plus_seconds(MAX_NORMAL_GAP_SECS))))
}

/// Whether the journal is empty or has an entry from the last hour. Such an entry confirms the current time
/// once it is an hour old.
pub async fn has_recent_entry(conn: &mut Conn) -> Result<bool> {
    let position = read_head(conn).await?.position;
    Ok(stamp_at(conn, position)
        .await?
        .is_none_or(|stamp| stamp > Time::now().plus_seconds(-CONFIRMED_AFTER_SECS)))
}

/// A change that resets the hybrid clock to the wall clock, after an admin has confirmed that the wall clock
/// is right.
pub struct RewindClock;

impl SingleChange for RewindClock {
    type Outcome = ();

    async fn apply(&self, txn: &mut WriteTxn) -> Result<()> {
        txn.rewind_clock();
        Ok(())
    }
}
