//! `GET /export` and the console's vault download, which stream all pages of an export as one file.

use std::sync::Arc;

use ai_memory_admin::transfer::document::{DocumentWriter, ExportPart, Section};
use ai_memory_admin::transfer::export::EXPORT_PAGE;
use ai_memory_catalog::API;
use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::Object;
use ai_memory_engine::app::App;
use ai_memory_store::auth::Caller;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Extension, Router};
use futures::{StreamExt, TryStreamExt, stream};

use super::error::ApiResult;
use super::input;
use crate::console::vault::VaultWriter;

pub fn routes(app: &Arc<App>) -> Router {
    Router::new()
        .route(&format!("{API}/export"), get(export))
        .route("/ui/vault", get(vault))
        .with_state(app.clone())
}

async fn export(
    State(app): State<Arc<App>>,
    Extension(caller): Extension<Caller>,
    request: Request,
) -> ApiResult<impl IntoResponse> {
    let mut pages = Pages::from_request(app, caller, request).await?;
    let mut document = DocumentWriter::default();
    // Fetch the first page now, while an error can still be sent as an HTTP status. A later failure aborts
    // the connection.
    let first = stream::iter(pages.next().await?.map(Ok));
    let rest = stream::try_unfold(pages, async |mut pages| {
        Ok::<_, Error>(pages.next().await?.map(|page| (page, pages)))
    });
    let texts = first.chain(rest).map(move |page| {
        let mut text = Vec::new();
        document.write(&page?, &mut text).map(|()| text).map_err(Error::internal)
    });
    Ok(([(CONTENT_TYPE, "application/json")], Body::from_stream(texts)))
}

async fn vault(
    State(app): State<Arc<App>>,
    Extension(caller): Extension<Caller>,
    request: Request,
) -> ApiResult<impl IntoResponse> {
    let mut planning = Pages::from_request(app, caller, request).await?;
    let writing = planning.clone();
    let mut vault = VaultWriter::new();
    let first = planning.next_live().await?;
    // Plan the remaining pages inside the response stream, where the request's time limit does not apply.
    let planned = async move {
        let mut page = first;
        while let Some(read) = page {
            vault.plan(&read).map_err(Error::internal)?;
            page = planning.next_live().await?;
        }
        Ok::<_, Error>(stream::try_unfold(Some((writing, vault)), next_vault_chunk))
    };
    Ok(([(CONTENT_TYPE, "application/zip")], Body::from_stream(stream::once(planned).try_flatten())))
}

type VaultState = Option<(Pages, VaultWriter)>;

async fn next_vault_chunk(writing: VaultState) -> Result<Option<(Vec<u8>, VaultState)>> {
    let Some((mut pages, mut vault)) = writing else { return Ok(None) };
    let page = pages.next_live().await?;
    let zipping = tokio::task::spawn_blocking(move || match page {
        Some(page) => anyhow::Ok((vault.write(&page)?, Some((pages, vault)))),
        None => Ok((vault.finish()?, None)),
    });
    zipping.await?.map(Some).map_err(Error::internal)
}

#[derive(Clone)]
struct Pages {
    app: Arc<App>,
    caller: Caller,
    /// The operation's input for the next page, or `None` after the last page.
    input: Option<Object>,
}

impl Pages {
    async fn from_request(app: Arc<App>, caller: Caller, request: Request) -> Result<Self> {
        let (mut request, body) = request.into_parts();
        let mut input = input::from_request(ai_memory_catalog::op(EXPORT_PAGE), &mut request, body).await?;
        input.remove("cursor");
        Ok(Self { app, caller, input: Some(input) })
    }

    async fn next(&mut self) -> Result<Option<ExportPart>> {
        let Some(mut input) = self.input.take() else { return Ok(None) };
        let app = self.app.clone();
        let caller = self.caller.clone();
        let asked = input.clone();
        // Fetch the page in a separate task, so that a client that stops reading cannot hold a database
        // connection.
        let reading = tokio::spawn(async move {
            ai_memory_catalog::dispatch(
                &app,
                app.authenticator.reauthorize(&caller).await?,
                ai_memory_catalog::op(EXPORT_PAGE),
                asked,
            )
            .await
        });
        let page: ExportPart = serde_json::from_value(reading.await??.body)?;
        if let Some(cursor) = &page.next_cursor {
            input.insert("cursor".to_owned(), cursor.as_str().into());
            self.input = Some(input);
        }
        Ok(Some(page))
    }

    /// Returns the next page of links or live memories, or `None` once the archived memories begin.
    async fn next_live(&mut self) -> Result<Option<ExportPart>> {
        Ok(self.next().await?.filter(|page| matches!(page.section, Section::Links | Section::Memories)))
    }
}
