//! Our tools, offered to another agent.

mod lines;

use std::io;

use agentry_protocol::{CancellationToken, ToolCall, ToolKind, ToolResult, ToolSpec};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::Semaphore;

const MAX_CALLS: usize = 1_024;

/// Serves `tools` until `input` ends. `run` gets each call, and a token that fires if the client
/// withdraws it. Calls overlap. They may name a tool that is not listed, so that `run` can say why
/// it is not.
///
/// # Errors
/// The client did not begin as the protocol demands.
pub async fn serve<F>(
    input: impl AsyncRead + Send + Unpin + 'static,
    output: impl AsyncWrite + Send + Unpin + 'static,
    tools: &[ToolSpec],
    run: impl Fn(ToolCall, CancellationToken) -> F + Send + Sync + 'static,
) -> io::Result<()>
where
    F: Future<Output = ToolResult> + Send + 'static,
{
    let handler =
        Handler { tools: tools.iter().map(offer).collect(), run, calls: Semaphore::new(MAX_CALLS) };
    match handler.serve(lines::Lines::new(input, output)).await {
        Ok(service) => service.waiting().await.map(drop).map_err(io::Error::other),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(ServerInitializeError::ExpectedInitializeRequest(_)) => {
            Err(io::Error::other("the client must begin with `initialize` or `server/discover`"))
        }
        Err(error) => Err(io::Error::other(error)),
    }
}

struct Handler<R> {
    tools: Vec<Tool>,
    run: R,
    calls: Semaphore,
}

impl<R, F> ServerHandler for Handler<R>
where
    R: Fn(ToolCall, CancellationToken) -> F + Send + Sync + 'static,
    F: Future<Output = ToolResult> + Send + 'static,
{
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(crate::implementation())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools.clone()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let _running = self.calls.try_acquire().map_err(|_| {
            ErrorData::invalid_request(format!("At most {MAX_CALLS} calls may run at once"), None)
        })?;
        let arguments = Value::Object(request.arguments.unwrap_or_default());
        let call = ToolCall::new(context.id.to_string(), request.name, arguments);
        let ToolResult { text, images, is_error, .. } = (self.run)(call, context.ct).await;
        let images =
            images.into_iter().map(|image| ContentBlock::image(image.base64, image.media_type));
        let content = [ContentBlock::text(text)].into_iter().chain(images).collect();
        Ok(if is_error { CallToolResult::error(content) } else { CallToolResult::success(content) }
            .into())
    }
}

fn offer(spec: &ToolSpec) -> Tool {
    let read_only = matches!(spec.kind, ToolKind::Read | ToolKind::Search | ToolKind::Web);
    let closed =
        matches!(spec.kind, ToolKind::Read | ToolKind::Search | ToolKind::Edit | ToolKind::Plan);
    let hints =
        ToolAnnotations::new().read_only(read_only).destructive(!read_only).open_world(!closed);
    let schema = spec.parameters.as_object().cloned().unwrap_or_default();
    Tool::new(spec.name.clone(), spec.description.clone(), schema).annotate(hints)
}
