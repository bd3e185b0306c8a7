//! The server's requests to its user, as dialogs.

use serde_json::Value;
use termd_core::limits;
use termd_core::thread::Dialog;
use termd_proto::text::fit;

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Only a dialog that says all that it is about counts as a permission, which termd can answer.
pub fn dialog_of(method: &str, params: &Value, patch: Option<(String, String)>) -> Option<(String, Dialog)> {
    let permission = |text| (text, Dialog { is_permission: true, ..Dialog::default() });
    let other = || {
        (
            params["reason"].as_str().or(params["message"].as_str()).unwrap_or("It asks for a permission").into(),
            Dialog::default(),
        )
    };
    let asks_for_more =
        ["networkApprovalContext", "additionalPermissions", "grantRoot"].iter().any(|key| !params[key].is_null());
    match method {
        "item/commandExecution/requestApproval" => {
            let command = params["command"].as_str().filter(|_| !asks_for_more);
            Some(command.map_or_else(other, |command| {
                permission(format!("May it use Bash: {}", termd_agents::wrapper::unwrap_line(command)))
            }))
        }
        "item/fileChange/requestApproval" => {
            let paths = patch.filter(|(id, _)| params["itemId"] == *id && !asks_for_more);
            Some(paths.map_or_else(other, |(_, paths)| permission(format!("May it use apply_patch: {paths}"))))
        }
        "item/tool/requestUserInput" => {
            let texts: Vec<_> = items(&params["questions"]).filter_map(|it| it["question"].as_str()).collect();
            let labels =
                items(&params["questions"]).flat_map(|it| items(&it["options"])).filter_map(|it| it["label"].as_str());
            Some((
                texts.join("\n"),
                Dialog {
                    options: labels.take(limits::LIST.0).map(|label| fit(label, 200)).collect(),
                    ..Dialog::default()
                },
            ))
        }
        "item/permissions/requestApproval" | "mcpServer/elicitation/request" => Some(other()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_prompt_that_shows_all_that_it_grants_can_be_answered() {
        let ask = |params| {
            dialog_of("item/commandExecution/requestApproval", &params, None)
                .map(|(text, dialog)| (text, dialog.is_permission))
        };
        assert_eq!(ask(json!({"command": "/bin/bash -lc 'mkdir x'"})), Some(("May it use Bash: mkdir x".into(), true)));
        for params in
            [json!({"command": "curl", "networkApprovalContext": {}}), json!({"command": 7}), json!([]), json!(null)]
        {
            assert!(!ask(params).unwrap().1);
        }
        let patch = |id: &str| {
            dialog_of("item/fileChange/requestApproval", &json!({"itemId": "1"}), Some((id.into(), "a.rs".into())))
        };
        assert_eq!(["1", "2"].map(|id| patch(id).unwrap().1.is_permission), [true, false]);
    }
}
