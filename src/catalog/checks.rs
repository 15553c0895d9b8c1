//! What the dispatcher asks of a caller's input on every surface, before any operation sees it.

use ai_memory_agents::sessions::FOLDER;
use ai_memory_core::error::Result;
use ai_memory_core::model::{Object, TIMEZONE, Zone, rules};
use ai_memory_engine::app::{ALL_PROJECTS, CHECKOUT, KnownFields, Op};
use ai_memory_store::auth::capability::CAPABILITY;
use ai_memory_store::auth::signing::envelope::ATTESTATION;
use serde_json::Value;

use crate::{FORMAT, TENANT};

/// What a peer forwards and what was held for approval have passed these checks, perhaps in another release.
pub(crate) fn check(op: &Op, input: &Object) -> Result<()> {
    let mut others = vec![ATTESTATION, CAPABILITY, TENANT];
    others.extend(op.table.map(|_| FORMAT));
    others.extend(op.reads_a_project.then_some(CHECKOUT));
    others.extend([CHECKOUT, FOLDER, "cwd"].into_iter().filter(|_| op.is_in_a_checkout));
    others.extend(op.aliases.iter().map(|(old, _)| *old).chain(op.ignored.iter().copied()));
    KnownFields { schema: op.input_schema(), others: &others, lenient_in: op.lenient_in }.check(input)?;

    // An empty name is most likely a script's unset variable, and must not stand for every namespace.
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

/// Reads the caller's time zone, and turns its bare dates into instants there. `until` includes its day.
pub(crate) fn localise(input: &mut Object) -> Result<Zone> {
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

/// The project from inside which a client of ours reads, unless the caller has asked for all of them.
pub(crate) fn project_in(op: &Op, input: &Object) -> Result<Option<String>> {
    let wants_all = input.get(ALL_PROJECTS).filter(|it| !it.is_null()).map_or(Some(false), Value::as_bool);
    rules::require(wants_all.is_some(), ALL_PROJECTS, "expected true or false")?;
    let project = input.get(CHECKOUT).and_then(Value::as_str).filter(|_| op.reads_a_project);
    project.iter().try_for_each(|project| rules::namespace(CHECKOUT, project))?;
    Ok(project.filter(|_| wants_all == Some(false)).map(Into::into))
}
