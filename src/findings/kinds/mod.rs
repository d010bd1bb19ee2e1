//! The kinds of finding. Each has a file, a line in `ALL`, and a row in the manual.

mod answer_dropped;
mod context_lost;
mod cost_jump;
mod cut_off;
mod empty_reply;
mod handoff_as_text;
mod history_doubled;
mod history_truncated;
mod null_passed_on;
mod orphan_call;
mod orphan_reasoning;
mod orphan_result;
mod ping_pong;
mod placeholder;
mod prompt_jump;
mod prompt_trimmed;
mod result_doubled;
mod stringified_object;
mod system_doubled;
mod system_lost;
mod system_stale;
mod tool_error_ignored;
mod tool_loop;
mod transfer_arguments;
mod transfer_not_taken;
mod two_transfers;
mod unknown_agent;
mod unoffered_transfer;

use super::kind::Kind;

/// The findings at one call are listed in this order.
pub const ALL: &[Kind] = &[
    context_lost::KIND,
    history_truncated::KIND,
    history_doubled::KIND,
    result_doubled::KIND,
    answer_dropped::KIND,
    system_lost::KIND,
    system_stale::KIND,
    system_doubled::KIND,
    orphan_call::KIND,
    orphan_result::KIND,
    orphan_reasoning::KIND,
    transfer_not_taken::KIND,
    placeholder::KIND,
    stringified_object::KIND,
    null_passed_on::KIND,
    prompt_trimmed::KIND,
    empty_reply::KIND,
    cut_off::KIND,
    unknown_agent::KIND,
    unoffered_transfer::KIND,
    transfer_arguments::KIND,
    two_transfers::KIND,
    handoff_as_text::KIND,
    ping_pong::KIND,
    tool_loop::KIND,
    tool_error_ignored::KIND,
    prompt_jump::KIND,
    cost_jump::KIND,
];

#[cfg(test)]
mod tests {
    use super::ALL;

    #[test]
    fn the_manual_has_a_row_for_each_kind_and_a_kind_gives_way_only_to_another() {
        for kind in ALL {
            assert!(
                include_str!("../../../docs/reference/findings.md").contains(&format!("| `{}` |", kind.name)),
                "{}",
                kind.name
            );
            assert!(kind.gives_way_to.iter().all(|name| ALL.iter().any(|other| other.name == *name)), "{}", kind.name);
        }
    }
}
