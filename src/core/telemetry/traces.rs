//! OpenTelemetry traces. A daemon accepts and propagates `traceparent` even if it exports nothing.

use std::collections::HashMap;

use anyhow::{Context as _, Result, bail};
use opentelemetry::Context;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{TraceContextExt, TracerProvider};
use opentelemetry_otlp::tonic_types::transport::ClientTlsConfig;
use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig, WithTonicConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{Sampler, SdkTracerProvider};
use reqwest::header::HeaderMap;
use tracing::{Level, Span, Subscriber};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::Layer;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::registry::LookupSpan;

use super::OWN_TARGET;

const SERVICE: &str = "ai-memory";

/// Creates a child of the current span. Without a current span, as in background work, it creates none, so
/// that no new trace starts.
#[macro_export]
macro_rules! step {
    ($($span:tt)+) => {
        if tracing::Span::current().is_none() { tracing::Span::none() } else { tracing::info_span!($($span)+) }
    };
}

fn otel_env(name: &str) -> Option<String> {
    Some(std::env::var(format!("OTEL_{name}")).ok()?.trim().to_lowercase()).filter(|value| !value.is_empty())
}

fn otlp_env(name: &str) -> Option<String> {
    otel_env(&format!("EXPORTER_OTLP_TRACES_{name}")).or_else(|| otel_env(&format!("EXPORTER_OTLP_{name}")))
}

pub(super) fn provider(runtime: &tokio::runtime::Runtime) -> Result<SdkTracerProvider> {
    let is_exported = match otel_env("TRACES_EXPORTER").as_deref() {
        _ if otel_env("SDK_DISABLED").as_deref() == Some("true") => false,
        // Export only if an endpoint is set. OpenTelemetry's default of sending to localhost is unwanted on a
        // laptop.
        None => otlp_env("ENDPOINT").is_some(),
        Some("none") => false,
        Some("otlp") => true,
        Some(other) => bail!("OTEL_TRACES_EXPORTER is `{other}`; expected otlp or none"),
    };
    let provider = SdkTracerProvider::builder();
    if !is_exported {
        return Ok(provider.with_sampler(Sampler::ParentBased(Box::new(Sampler::AlwaysOff))).build());
    }
    let is_named = otel_env("SERVICE_NAME").is_some()
        || otel_env("RESOURCE_ATTRIBUTES").is_some_and(|attributes| attributes.contains("service.name"));
    let resource =
        Resource::builder().with_attribute(opentelemetry::KeyValue::new("service.version", crate::VERSION));
    let resource = if is_named { resource } else { resource.with_service_name(SERVICE) };
    Ok(provider.with_resource(resource.build()).with_batch_exporter(exporter(runtime)?).build())
}

fn exporter(runtime: &tokio::runtime::Runtime) -> Result<SpanExporter> {
    let over_http = |protocol| SpanExporter::builder().with_http().with_protocol(protocol).build();
    let built = match otlp_env("PROTOCOL").as_deref() {
        None | Some("http/protobuf") => over_http(Protocol::HttpBinary),
        Some("http/json") => over_http(Protocol::HttpJson),
        Some("grpc") => {
            let _within = runtime.enter();
            let is_secure = otlp_env("ENDPOINT").is_some_and(|endpoint| !endpoint.starts_with("http://"));
            let exporter = SpanExporter::builder().with_tonic();
            let tls = ClientTlsConfig::new();
            exporter.with_tls_config(if is_secure { tls.with_enabled_roots() } else { tls }).build()
        }
        Some(other) => {
            bail!("OTEL_EXPORTER_OTLP_PROTOCOL is `{other}`; expected http/protobuf, http/json or grpc")
        }
    };
    built.context("the OTEL_EXPORTER_OTLP_ variables are unusable")
}

/// Builds the layer that exports this program's spans. Libraries' spans are left out, since they may quote a
/// request.
pub(super) fn layer<S>(provider: &SdkTracerProvider) -> impl Layer<S> + use<S>
where
    S: Subscriber + for<'a> LookupSpan<'a>,
{
    tracing_opentelemetry::layer()
        .with_tracer(provider.tracer(SERVICE))
        .with_location(false)
        .with_threads(false)
        .with_target(false)
        .with_tracked_inactivity(false)
        .with_filter(Targets::new().with_target(OWN_TARGET, Level::INFO))
}

/// Adds a new span to the trace that the headers name, if any, and records its `trace_id` field.
pub fn set_parent_from_headers(span: &Span, headers: &HeaderMap) {
    let propagator = TraceContextPropagator::new();
    let sent = |name: &str| Some((name.to_owned(), headers.get(name)?.to_str().ok()?.to_owned()));
    let carrier: HashMap<String, String> = propagator.fields().filter_map(sent).collect();
    span.set_parent(propagator.extract_with_context(&Context::new(), &carrier)).ok();
    span.record("trace_id", tracing::field::display(span.context().span().span_context().trace_id()));
}

/// Returns the headers that propagate the current trace to another process.
pub fn propagation_headers() -> HeaderMap {
    let mut carrier = HashMap::new();
    TraceContextPropagator::new().inject_context(&Span::current().context(), &mut carrier);
    HeaderMap::try_from(&carrier).unwrap_or_default()
}

/// A span's context, kept so that later work can refer to that span without holding it open.
pub struct TraceOrigin(opentelemetry::trace::SpanContext);

impl TraceOrigin {
    pub fn current() -> Self {
        Self(Span::current().context().span().span_context().clone())
    }
}

/// Attaches a span that works for several requests to their traces. One origin, a sampled one if possible,
/// becomes its parent, and the other sampled ones become links.
pub fn continue_from<'a>(span: &Span, origins: impl Iterator<Item = &'a TraceOrigin>) {
    let mut origins: Vec<_> = origins.map(|origin| origin.0.clone()).collect();
    origins.sort_by_key(|origin| !origin.is_sampled());
    let mut origins = origins.into_iter();
    origins.next().map(|first| span.set_parent(Context::new().with_remote_span_context(first)));
    for origin in origins.filter(|origin| origin.is_sampled()) {
        span.add_link(origin);
    }
}
