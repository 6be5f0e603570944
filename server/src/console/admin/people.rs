//! People, invites and teams.

use axum::extract::State;
use maud::{Markup, html};
use rookery_accounts::teams::{self, Expected};
use rookery_accounts::{Accounts, invites, passwords, users};
use rookery_common::error::Result;
use rookery_protocol::admin::{InviteRequest, Invited, Team, User, UserChange};
use rookery_protocol::identity::Role;

use crate::console::Page;
use crate::console::parts::{self, ago, badge, checkbox, select, table};
use crate::console::visit::{Visit, unknown_action};

pub async fn page(State(accounts): State<Accounts>, mut visit: Visit) -> Page {
    let admin = visit.admin()?;
    visit.perform(async |visit, action| act(&accounts, visit, action).await).await;
    let db = &visit.db;
    let users = users::list(db, &admin).await?.users;
    let teams = teams::list(db, &visit.person()?).await?.teams;
    let invited = invites::unused(db, &admin).await?.invites;
    super::framed(
        &visit,
        html! {
            (table("People", &["Person", "Role", "Teams", ""], html! { @for user in &users { (person(&visit, user)) } }))
            h2 { "Invites" }
            (visit.form("card padded fields", html! {
                label { span { "E-mail" } input name="target" type="email" required; }
                (select("Role", "role", &["member", "admin"], "member"))
                button.primary name="action" value="invite" { "Invite" }
            }))
            @if !invited.is_empty() {
                (table("Invites", &["Not enrolled yet", "Expires", ""], html! { @for Invited { email, enrolled, expired, expires_at } in &invited {
                    tr { td { (email) @if *enrolled { " (a further device)" } } td { @if *expired { (badge("expired")) " " } (ago(*expires_at)) } td.number { (visit.button("withdraw", email, "Withdraw", None)) } }
                } }))
            }
            h2 { "Teams" }
            @for each in teams.iter().map(Some).chain([None]) { (team(&visit, each, &users)) }
        },
    )
}

fn person(visit: &Visit, user: &User) -> Markup {
    let button = |action, label, question| visit.button(action, &user.email, label, question);
    html! {
        tr {
            td { strong { (user.email) } @if !user.active { " " (badge("deactivated")) } }
            td { (badge(if user.service { "service" } else { user.role.as_str() })) }
            td { (user.teams.join(", ")) }
            td.number {
                @if user.active && !user.service {
                    @if user.role == Role::Admin { (button("demote", "Make member", None)) } @else { (button("promote", "Make admin", None)) }
                    (button("reset", "Reset password", None))
                }
                @if user.active { (button("deactivate", "Deactivate", Some("End all of their credentials? Their sessions stay."))) } @else { (button("activate", "Activate", None)) }
            }
        }
    }
}

fn team(visit: &Visit, team: Option<&Team>, users: &[User]) -> Markup {
    html! {
        details.card.padded {
            summary { @match team { Some(team) => { (team.name) span.hint { " " (team.members.join(", ")) } }, None => "Add a team" } }
            (visit.form("stack", html! {
                @match team {
                    Some(team) => {
                        input type="hidden" name="target" value=(team.name);
                        @for member in &team.members { input type="hidden" name="shown" value=(member); }
                    },
                    None => label { span { "Name" } input name="target" required; },
                }
                .actions { @for user in users.iter().filter(|user| !user.service || team.is_some_and(|team| team.members.contains(&user.email))) {
                    (checkbox(&user.email, "members", &user.email, team.is_some_and(|team| team.members.contains(&user.email))))
                } }
                .actions {
                    button name="action" value=(if team.is_some() { "team" } else { "add_team" }) { "Save" }
                    @if team.is_some() { button.danger name="action" value="disband" data-confirm="Delete this team?" { "Delete" } }
                }
            }))
        }
    }
}

async fn act(accounts: &Accounts, visit: &Visit, action: &str) -> Result<Markup> {
    let admin = visit.admin()?;
    let target = visit.form.text("target");
    let change = async |role, active| {
        users::change(&visit.db, &admin, &target, &UserChange { role, active }).await
    };
    let [members, shown] = ["members", "shown"].map(|name| visit.form.all(name));
    match action {
        "invite" => {
            let request = InviteRequest {
                email: target,
                role: visit.form.choice("role")?.unwrap_or(Role::Member),
            };
            return Ok(parts::enrollment(&invites::invite(accounts, &admin, &request).await?));
        }
        "reset" => {
            let token = passwords::offer_reset(accounts, &admin, &target).await?.reset_token;
            return Ok(
                html! { p { "Give this to " (target) ". It works once, for a day." } pre.copyable tabindex="0" { "rookery password reset " (token) } },
            );
        }
        "promote" => change(Some(Role::Admin), None).await?,
        "demote" => change(Some(Role::Member), None).await?,
        "activate" | "deactivate" => change(None, Some(action == "activate")).await?,
        "withdraw" => invites::withdraw(&visit.db, &admin, &target).await?,
        "add_team" => {
            teams::set_members(&visit.db, &admin, &target, &members, Expected::NoTeam).await?
        }
        "team" => {
            teams::set_members(&visit.db, &admin, &target, &members, Expected::Members(&shown))
                .await?
        }
        "disband" => {
            rookery_operations::teams::delete(&visit.db, &admin, &target, Expected::Members(&shown))
                .await?
        }
        _ => return Err(unknown_action()),
    }
    Ok(html! { "Saved." })
}
