//! A route together with what the OpenAPI document says of it, so that the two cannot drift apart.

use std::sync::Arc;

use axum::extract::Request;
use axum::handler::Handler;
use axum::http::Method;
use axum::middleware::{self, Next};
use axum::routing::{self, MethodRouter};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use trapline_control::Control;

use super::extract::Parameters;
use super::parameter::Parameter;

pub(super) struct Operation {
    pub method: Method,
    /// One with `{kind}` stands for one of each kind.
    pub path: &'static str,
    pub id: &'static str,
    pub summary: &'static str,
    pub tag: &'static str,
    /// The route refuses any other in its query.
    pub parameters: Vec<Parameter>,
    pub body: Option<Content>,
    pub replies: Vec<(u16, Content)>,
    /// Beside those that any request can get.
    pub refusals: &'static [u16],
    handler: MethodRouter<Arc<Control>>,
}

#[derive(Clone, Copy)]
pub(super) enum Content {
    Json(fn(&mut SchemaGenerator) -> Schema),
    /// JSON by a schema of the configuration. `{Kind}` in its name stands for the kind's.
    Configuration(&'static str),
    /// By media type.
    Text(&'static str),
    Binary,
    Nothing,
}

pub(super) fn json<T: JsonSchema>() -> Content {
    Content::Json(SchemaGenerator::subschema_for::<T>)
}

macro_rules! methods {
    ($($function:ident => $method:ident),*) => {$(
        pub fn $function<T: 'static>(path: &'static str, handler: impl Handler<T, Arc<Control>>) -> Self {
            Self::new(Method::$method, path, routing::$function(handler))
        }
    )*};
}

impl Operation {
    methods!(get => GET, post => POST, put => PUT, delete => DELETE);

    fn new(method: Method, path: &'static str, handler: MethodRouter<Arc<Control>>) -> Self {
        let (id, summary, tag, parameters, body, replies, refusals) = Default::default();
        Self { method, path, id, summary, tag, parameters, body, replies, refusals, handler }
    }

    pub fn named(self, id: &'static str, summary: &'static str) -> Self {
        Self { id, summary, ..self }
    }

    pub fn tagged(self, tag: &'static str) -> Self {
        Self { tag, ..self }
    }

    pub fn with(self, parameters: &[Parameter]) -> Self {
        Self { parameters: parameters.into(), ..self }
    }

    pub fn takes(self, body: Content) -> Self {
        Self { body: Some(body), ..self }
    }

    pub fn gives(mut self, status: u16, content: Content) -> Self {
        self.replies.push((status, content));
        self
    }

    pub fn refuses(self, refusals: &'static [u16]) -> Self {
        Self { refusals, ..self }
    }

    pub fn into_route(self) -> MethodRouter<Arc<Control>> {
        let in_query = self.parameters.iter().filter(|parameter| !parameter.is_header);
        let known: Arc<[_]> = in_query.map(|parameter| parameter.name).collect();
        self.handler.route_layer(middleware::from_fn(
            move |given: Parameters, request: Request, next: Next| {
                let checked = given.only(&known);
                async move {
                    match checked {
                        Ok(()) => Ok(next.run(request).await),
                        Err(problem) => Err(problem),
                    }
                }
            },
        ))
    }
}
