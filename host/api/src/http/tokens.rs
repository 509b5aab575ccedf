//! The routes that make, list and revoke tokens.

use axum::Extension;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use trapline_control::{Caller, Token};

use super::extract::{Named, Upload};
use super::handler::{Reply, Shared, blocking, json_reply};
use super::operation::{Operation, json};
use crate::messages::{List, NewToken};

pub(super) fn operations() -> Vec<Operation> {
    vec![
        Operation::get("/v1/whoami", async |Extension(caller): Extension<Caller>| {
            json_reply(&caller)
        })
        .named("getCaller", "The name and the role of the caller's token")
        .gives(200, json::<Caller>()),
        Operation::get("/v1/tokens", list)
            .named("listTokens", "The named tokens")
            .gives(200, json::<List<Token>>()),
        Operation::post("/v1/tokens", create)
            .named("createToken", "Make a token, which only this reply shows")
            .takes(json::<NewToken>())
            .gives(201, json::<Token>())
            .refuses(&[409, 422]),
        Operation::delete("/v1/tokens/{name}", revoke)
            .named("revokeToken", "Revoke a token, and end its tails and streams")
            .gives(200, json::<Token>())
            .refuses(&[409]),
    ]
}

async fn list(State(control): Shared) -> Reply {
    blocking(move || json_reply(&List { items: control.tokens()? })).await
}

async fn create(
    State(control): Shared,
    Extension(caller): Extension<Caller>,
    body: Upload,
) -> Reply {
    blocking(move || {
        let NewToken { name, role } =
            body.json(r#"{"name": "NAME", "role": "read", "stream" or "admin"}"#)?;
        Ok((StatusCode::CREATED, json_reply(&control.create_token(name, role, caller.name)?)?)
            .into_response())
    })
    .await
}

async fn revoke(State(control): Shared, Named(name): Named) -> Reply {
    blocking(move || json_reply(&control.revoke_token(name)?)).await
}
