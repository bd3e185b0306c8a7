//! What holds for any text in an agent's settings.

use super::{Originals, SERVER, Setup};

/// Panics unless each file that is accepted takes termd once, and has its own bytes again once termd is removed.
pub fn any_agent_settings(text: &str) {
    // What is termd's already does not come back, and an escape may spell one of its letters.
    if text.is_empty() || ["termctl", SERVER, "\\u006", "\\u007"].iter().any(|word| text.contains(word)) {
        return;
    }
    for profile in termd_agents::all() {
        let add = Setup { profile, remove: false, termctl: "termctl".into(), instance: Vec::new(), home: "/".into() };
        let remove = Setup { remove: true, ..add.clone() };
        for path in add.paths().expect("a home folder") {
            let mut originals = Originals::default();
            let Ok(Some(added)) = add.change(&path, Some(text.into()), &mut originals) else { continue };
            let again = add.change(&path, added.content.clone(), &mut originals).expect("termd's own edit");
            assert_eq!(again.map(|it| it.content), None, "{}", path.display());
            let removed = remove.change(&path, added.content, &mut originals).expect("termd's own edit");
            assert_eq!(removed.and_then(|it| it.content).as_deref(), Some(text), "{}", path.display());
        }
    }
}
