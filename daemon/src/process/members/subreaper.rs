//! All that is below a keeper. On Linux the keeper adopts every orphan, so nothing can leave.

use termd_core::Identity;

use super::{Source, Walk};

#[derive(Default)]
pub(super) struct Subreaper {
    /// The keeper's children are members; the keeper is not.
    pub keeper: Option<Identity>,
    /// The members at the last listing. If the keeper is killed, some may be findable in no other way.
    pub last_seen: Vec<Identity>,
}

impl Source for Subreaper {
    fn begin(&mut self, walk: &mut Walk) {
        let Some(keeper) = self.keeper.filter(|&keeper| walk.table.current(keeper).is_some()) else { return };
        walk.keeper = Some(keeper.pid);
        let newest_first = (walk.children)(keeper.pid, 1).into_iter().rev();
        walk.queue.extend(newest_first.map(|child| (child, keeper.pid)));
    }

    fn end(&mut self, walk: &mut Walk) {
        if walk.keeper.is_some() {
            self.last_seen = walk.listing.members.iter().map(|member| member.id).collect();
        }
    }
}
