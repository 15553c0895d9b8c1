//! Logs go to stderr, because stdout carries results and JSON-RPC.

use std::fmt;
use std::io::IsTerminal;

use serde_json::{Map, Value};
use tracing::{Event, Subscriber};
use tracing_subscriber::field::MakeExt;
use tracing_subscriber::filter::{FilterExt, filter_fn};
use tracing_subscriber::fmt::format::{self, JsonFields, Writer};
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields, FormattedFields};
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::{EnvFilter, Layer, Registry};

use super::OWN_TARGET;

/// Caps the log levels of libraries that, at finer levels, print whole messages (and so memory text) or URLs
/// with passwords. `rustls_platform_verifier` is off because it repeats an error that this program reports.
const QUIET_LIBRARIES: &str =
    "rmcp=error,sqlx=warn,hyper_util=warn,reqwest=warn,rustls_platform_verifier=off";
/// Fields with this prefix only configure an OpenTelemetry span, and are left out of logs.
const OTEL_FIELD_PREFIX: &str = "otel.";

fn format() -> String {
    std::env::var("AI_MEMORY_LOG_FORMAT").unwrap_or_default().trim().to_lowercase()
}

pub fn are_json() -> bool {
    format() == "json"
}

/// Builds the logging layer. Directives in `AI_MEMORY_LOG`, or else `RUST_LOG`, override `default_level` for
/// the targets that they name.
pub fn layer(default_level: &str) -> anyhow::Result<impl Layer<Registry> + use<>> {
    let to_stderr = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
    let layer = match &*format() {
        "json" => to_stderr.fmt_fields(JsonFields::new()).event_format(JsonLine).boxed(),
        "" | "text" => {
            let fields = format::debug_fn(|line, field, value| match field.name() {
                "message" => write!(line, "{}", format!("{value:?}").replace(char::is_control, " ")),
                name if name.starts_with(OTEL_FIELD_PREFIX) => Ok(()),
                name => write!(line, "{name}={value:?}"),
            });
            let is_for_a_terminal = std::io::stderr().is_terminal();
            to_stderr
                .fmt_fields(fields.delimited(" "))
                .with_ansi(is_for_a_terminal)
                .with_target(false)
                .boxed()
        }
        other => anyhow::bail!("AI_MEMORY_LOG_FORMAT is `{other}`; expected text or json"),
    };
    let wanted = std::env::var("AI_MEMORY_LOG").or_else(|_| std::env::var("RUST_LOG"));
    let wanted = EnvFilter::new(format!(
        "{default_level},{},{QUIET_LIBRARIES}",
        with_layer_targets(&wanted.unwrap_or_default())
    ));
    // This program's spans stay enabled at every log level, so that each line names its request.
    let our_spans = filter_fn(|it| it.is_span() && it.target().starts_with(OWN_TARGET))
        .with_max_level_hint(tracing::Level::INFO);
    Ok(layer.with_filter(wanted.or(our_spans)))
}

/// Formats an event as one flat JSON object, with the fields of the event and of its enclosing spans.
struct JsonLine;

impl<S: Subscriber + for<'a> LookupSpan<'a>> FormatEvent<S, JsonFields> for JsonLine {
    fn format_event(
        &self,
        context: &FmtContext<'_, S, JsonFields>,
        mut output: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let mut line = Map::new();
        let mut own = String::new();
        let mut add =
            |fields: &str| line.extend(serde_json::from_str::<Map<_, _>>(fields).unwrap_or_default());
        for span in context.event_scope().into_iter().flat_map(|scope| scope.from_root()) {
            span.extensions().get::<FormattedFields<JsonFields>>().inspect(|fields| add(fields));
        }
        context.format_fields(Writer::new(&mut own), event)?;
        add(&own);
        line.retain(|name, _| !name.starts_with(OTEL_FIELD_PREFIX));
        line.insert("timestamp".to_owned(), format!("{:.6}", jiff::Timestamp::now()).into());
        line.insert("level".to_owned(), event.metadata().level().as_str().into());
        writeln!(output, "{}", Value::from(line))
    }
}

/// The crates of this workspace, each of which has its own log target.
const LAYERS: [&str; 16] = [
    "admin",
    "agents",
    "browse",
    "catalog",
    "cli",
    "client",
    "core",
    "engine",
    "eval",
    "federation",
    "knowledge",
    "ml",
    "search",
    "server",
    "store",
    "vfs",
];

/// Lets a filter name a layer, or a folder in any layer, as `ai_memory::NAME`. So an operator's
/// `ai_memory::daemon=info` does not depend on which crate has that folder.
fn with_layer_targets(filter: &str) -> String {
    let mut directives = Vec::new();
    for directive in filter.split(',') {
        if let Some(rest) = directive.trim().strip_prefix(OWN_TARGET).and_then(|rest| rest.strip_prefix("::"))
        {
            directives.push(format!("{OWN_TARGET}_{rest}"));
            directives.extend(LAYERS.map(|layer| format!("{OWN_TARGET}_{layer}::{rest}")));
        } else {
            directives.push(directive.to_owned());
        }
    }
    directives.join(",")
}

#[cfg(test)]
mod tests {
    use tracing::Level;
    use tracing_subscriber::filter::Targets;

    use super::*;

    #[test]
    fn a_filter_reaches_a_folder_in_each_layer_and_nothing_else() {
        let targets: Targets =
            with_layer_targets("error,ai_memory::daemon=info,ai_memory::search=debug").parse().unwrap();
        let src = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/..")).unwrap();
        for layer in src.map(Result::unwrap).filter(|entry| entry.path().is_dir()) {
            let target = format!("ai_memory_{}::daemon::jobs", layer.file_name().display());
            assert!(targets.would_enable(&target, &Level::INFO), "{target}");
        }
        assert!(targets.would_enable("ai_memory_search::index", &Level::DEBUG));
        assert!(!targets.would_enable("ai_memory_server::http", &Level::INFO));
    }
}
