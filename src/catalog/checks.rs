//! The dispatcher's validation and normalization of input, which applies on every surface before an operation
//! runs.

use ai_memory_agents::sessions::FOLDER_FIELD;
use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Object, TIMEZONE, USER_ID, Zone, rules};
use ai_memory_engine::app::{ALL_PROJECTS, CHECKOUT, KnownFields, OUTSIDE_A_PROJECT, Op};
use ai_memory_store::auth::Caller;
use ai_memory_store::auth::capability::CAPABILITY;
use ai_memory_store::auth::signing::envelope::ATTESTATION;
use serde_json::Value;

use crate::{FORMAT, TENANT};

/// Rejects unknown fields, empty namespaces and conflicting fields. Forwarded and approved requests skip
/// this, since they passed it when first received, perhaps under another release.
pub(crate) fn validate_input(op: &Op, input: &Object) -> Result<()> {
    let mut others = vec![ATTESTATION, CAPABILITY, TENANT];
    others.extend(op.table.map(|_| FORMAT));
    others.extend(op.reads_a_project.then_some(CHECKOUT));
    others.extend(
        [CHECKOUT, OUTSIDE_A_PROJECT, FOLDER_FIELD, "cwd"].into_iter().filter(|_| op.is_in_a_checkout),
    );
    others.extend(op.aliases.iter().map(|(old, _)| *old).chain(op.ignored.iter().copied()));
    KnownFields { schema: op.input_schema(), extra_names: &others, lenient_in: op.lenient_in }
        .check(input)?;

    // An empty name is most likely an unset variable in a script, and must not be read as "every namespace".
    for field in ["namespace", "project"] {
        rules::require(
            input.get(field).is_none_or(|name| name != ""),
            field,
            "must not be empty; leave it out",
        )?;
    }
    let is_given = |field: &str| match input.get(field) {
        None | Some(Value::Null | Value::Bool(false)) => false,
        Some(value) => value != "" && value.as_array().is_none_or(|items| !items.is_empty()),
    };
    for (field, overridden) in op.exclusions.iter().filter(|(field, _)| is_given(field)) {
        for other in *overridden {
            rules::require(!is_given(other), other, format_args!("would have no effect beside `{field}`"))?;
        }
    }
    Ok(())
}

/// Narrows the caller to the end user whom the input names. An operation that does not keep users apart is refused
/// for any of them.
pub(crate) fn narrow_to_user(caller: Caller, op: &Op, input: &Object) -> Result<Caller> {
    let named = input.get(USER_ID).filter(|id| !id.is_null());
    rules::require(named.is_none_or(Value::is_string), USER_ID, "must be a text; put a number in quotes")?;
    let caller = caller.for_user(USER_ID, named.and_then(Value::as_str))?;
    if caller.user_id().is_some() && !op.serves_users {
        return Err(Error::forbidden(format!("`{}` cannot be called for an end user", op.name)));
    }
    Ok(caller)
}

/// Returns the caller's time zone, and converts the dates in time filters to instants in that zone. A date in
/// `until` becomes the end of that day.
pub(crate) fn resolve_local_dates(input: &mut Object) -> Result<Zone> {
    let zone = match input.get(TIMEZONE) {
        None | Some(Value::Null) => Zone::default(),
        Some(name) => Zone::parse(name.as_str().unwrap_or_default())?,
    };
    for (field, value) in input.iter_mut().filter(|(field, _)| Op::TIME_FILTERS.contains(&field.as_str())) {
        if let Some((first, last)) = value.as_str().and_then(|text| zone.day(text)) {
            *value = if field == "until" { last } else { first }.to_string().into();
        }
    }
    Ok(zone)
}

/// Returns the project that limits a read, as sent by one of our clients. Returns `None` if the caller asked
/// for all projects.
pub(crate) fn project_filter(op: &Op, input: &Object) -> Result<Option<String>> {
    let wants_all = input.get(ALL_PROJECTS).filter(|it| !it.is_null()).map_or(Some(false), Value::as_bool);
    rules::require(wants_all.is_some(), ALL_PROJECTS, "expected true or false")?;
    let project = input.get(CHECKOUT).and_then(Value::as_str).filter(|_| op.reads_a_project);
    project.iter().try_for_each(|project| rules::namespace(CHECKOUT, project))?;
    Ok(project.filter(|_| wants_all == Some(false)).map(Into::into))
}
