//! The REST door. A handler unpacks, calls the function that does the job, and packs.

mod admin;
mod approvals;
mod bus;
mod carry;
mod erasure;
mod extract;
mod flow;
mod identity;
mod masks;
mod oidc;
mod people;
mod policy;
mod presence;
mod problem;
mod provider;
mod query;
mod record;
mod releases;
mod service;
mod sync;
mod trace;
mod usage;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::routing::get;
use rookery_protocol::limits::MAX_REQUEST_BYTES;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Info, OpenApi};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub use self::extract::any_asker;
use crate::app::App;

fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(service::alive))
        .routes(routes!(service::ready))
        .routes(routes!(service::openapi))
        .routes(routes!(service::address))
        .routes(routes!(releases::install_script))
        .routes(routes!(releases::list_releases))
        .routes(routes!(releases::release_file))
        .routes(routes!(identity::login))
        .routes(routes!(identity::logout))
        .routes(routes!(identity::enroll))
        .routes(routes!(identity::mint_token))
        .routes(routes!(oidc::start))
        .routes(routes!(oidc::callback))
        .routes(routes!(oidc::enter_code))
        .routes(routes!(oidc::start_for_terminal, provider::begin_terminal))
        .routes(routes!(provider::poll_terminal))
        .routes(routes!(provider::sign_in_method))
        .routes(routes!(provider::get_provider, provider::put_provider, provider::remove_provider))
        .routes(routes!(service::info))
        .routes(routes!(presence::report_presence))
        .routes(routes!(sync::upload))
        .routes(routes!(sync::sources))
        .routes(routes!(sync::backlog))
        .routes(routes!(query::grep))
        .routes(routes!(query::search))
        .routes(routes!(trace::trace))
        .routes(routes!(trace::blame))
        .routes(routes!(query::semantic_coverage))
        .routes(routes!(query::sessions))
        .routes(routes!(query::read))
        .routes(routes!(query::raw))
        .routes(routes!(carry::session_files))
        .routes(routes!(carry::handoff))
        .routes(routes!(query::diagnostics))
        .routes(routes!(people::list_devices, people::add_device))
        .routes(routes!(people::rename_device, people::revoke_device))
        .routes(routes!(people::rotate_credential))
        .routes(routes!(people::change_password))
        .routes(routes!(people::reset_password))
        .routes(routes!(people::list_teams))
        .routes(routes!(people::set_team, people::delete_team))
        .routes(routes!(people::list_users))
        .routes(routes!(people::change_user))
        .routes(routes!(people::offer_reset))
        .routes(routes!(people::add_service))
        .routes(routes!(people::list_all_devices))
        .routes(routes!(people::revoke_any_device))
        .routes(routes!(policy::device_policy))
        .routes(routes!(policy::get_policy, policy::put_policy))
        .routes(routes!(policy::try_policy))
        .routes(routes!(policy::choose_audience))
        .routes(routes!(policy::report_withheld))
        .routes(routes!(erasure::erase_own_session))
        .routes(routes!(erasure::withdraw))
        .routes(routes!(erasure::erase_any_session))
        .routes(routes!(erasure::erase_user_sessions))
        .routes(routes!(erasure::purge_hidden))
        .routes(routes!(erasure::erasure_state))
        .routes(routes!(masks::mask_own_lines))
        .routes(routes!(masks::mask_any_lines))
        .routes(routes!(masks::mask_value))
        .routes(routes!(masks::mask_patterns))
        .routes(routes!(masks::redaction_state))
        .routes(routes!(bus::peers))
        .routes(routes!(bus::name_session))
        .routes(routes!(bus::send))
        .routes(routes!(bus::inbox))
        .routes(routes!(bus::message_log))
        .routes(routes!(bus::cancel))
        .routes(routes!(bus::poll))
        .routes(routes!(bus::lease))
        .routes(routes!(bus::confirm))
        .routes(routes!(bus::wake))
        .routes(routes!(approvals::pending))
        .routes(routes!(approvals::approve))
        .routes(routes!(approvals::deny))
        .routes(routes!(approvals::accept_sender))
        .routes(routes!(approvals::revoke_sender))
        .routes(routes!(approvals::restart_conversation))
        .routes(routes!(approvals::get_settings, approvals::change_settings))
        .routes(routes!(flow::list_flows))
        .routes(routes!(flow::flow_status))
        .routes(routes!(flow::change_flow))
        .routes(routes!(flow::observe_validation))
        .routes(routes!(flow::approve_plan))
        .routes(routes!(people::export_user))
        .routes(routes!(admin::audit_log))
        .routes(routes!(admin::invite, admin::list_invites))
        .routes(routes!(admin::invite_all))
        .routes(routes!(admin::list_quarantine))
        .routes(routes!(admin::release_quarantine))
        .routes(routes!(usage::usage_report))
        .routes(routes!(usage::session_usage))
        .routes(routes!(usage::get_prices))
        .routes(routes!(usage::put_prices, usage::reset_prices))
}

pub fn router(app: App) -> Router {
    let layers = tower::ServiceBuilder::new()
        .layer(axum::middleware::from_fn_with_state(app.clone(), record::request))
        .layer(DefaultBodyLimit::max(MAX_REQUEST_BYTES));
    Router::from(routes())
        .merge(crate::mcp::router(&app))
        .merge(crate::console::router())
        .fallback(problem::no_route)
        .method_not_allowed_fallback(problem::wrong_method)
        .layer(layers)
        .with_state(app)
}

/// For the operator's own network.
pub fn private_router(app: App) -> Router {
    Router::new()
        .route("/metrics", get(service::metrics))
        .route("/livez", get(service::alive))
        .route("/readyz", get(service::ready))
        .with_state(app)
}

/// The OpenAPI document, as JSON.
pub fn description() -> String {
    let mut api: OpenApi = routes().into_openapi();
    api.info = Info::new("Rookery", env!("CARGO_PKG_VERSION"));
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    api.components.get_or_insert_default().add_security_scheme("bearer", bearer);
    api.security = Some(vec![SecurityRequirement::new("bearer", [""; 0])]);
    problem::describe_errors(&mut api);
    api.to_pretty_json().unwrap_or_default()
}
