//! Every event in every state.

use rookery_protocol::bus::MessageState;

use crate::machine::Event;

/// What each event makes of a queued, a held, a delivered and a read message. A dash means that the
/// event does not affect it.
#[rustfmt::skip]
pub const TABLE: &[(Event, [&str; 4])] = &[
    (Event::Release,            ["queued",      "queued",      "-",         "-"]),
    (Event::Hold,               ["held",        "held",        "-",         "-"]),
    (Event::Approve,            ["-",           "queued",      "-",         "-"]),
    (Event::Deny,               ["-",           "denied",      "-",         "-"]),
    (Event::Revoke,             ["queued",      "-",           "-",         "-"]),
    (Event::Lease,              ["queued",      "-",           "-",         "-"]),
    (Event::Confirm,            ["delivered",   "-",           "-",         "-"]),
    (Event::ConfirmReply,       ["read",        "-",           "-",         "-"]),
    (Event::Read,               ["read",        "-",           "read",      "-"]),
    (Event::AppearWithoutLease, ["-",           "-",           "read",      "-"]),
    (Event::Expire,             ["expired",     "expired",     "-",         "-"]),
    (Event::GiveUp,             ["undelivered", "-",           "-",         "-"]),
    (Event::Cancel,             ["cancelled",   "cancelled",   "-",         "-"]),
    (Event::CancelDuringWait,   ["cancelled",   "cancelled",   "cancelled", "cancelled"]),
    (Event::Reoffer,            ["-",           "-",           "queued",    "-"]),
    (Event::Erase,              ["undelivered", "undelivered", "-",         "-"]),
    (Event::EraseDelivered,     ["-",           "-",           "read",      "-"]),
];

#[test]
fn each_event_moves_a_message_as_the_table_says() {
    use MessageState::{Delivered, Held, Queued, Read};
    for (event, expected) in TABLE {
        let actual = [Queued, Held, Delivered, Read]
            .map(|state| event.apply(state).map_or("-", MessageState::as_str));
        assert_eq!(&actual, expected, "{event:?}");
    }
}

#[test]
fn no_event_affects_a_message_that_has_failed() {
    for (event, _) in TABLE {
        for &state in MessageState::ALL.iter().filter(|state| state.has_failed()) {
            assert_eq!(event.apply(state), None, "{event:?} in {state}");
        }
    }
}
