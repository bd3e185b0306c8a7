//! The smallest part of a process tree that can be stopped by itself: a server with the wrappers that only wait for it.

use std::collections::{HashMap, HashSet};

use crate::Identity;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Ordinary,
    Agent,
    InteractiveShell,
    SharedServer,
    /// It is termd's own, or the caller runs below it.
    OffLimits,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub id: Identity,
    pub parent: i32,
    pub group: i32,
    pub role: Role,
}

/// One user's processes.
pub struct Forest {
    nodes: HashMap<i32, Node>,
    children: HashMap<i32, Vec<i32>>,
}

impl Role {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Ordinary => "a job",
            Self::Agent => "an agent",
            Self::InteractiveShell => "an interactive shell",
            Self::SharedServer => "a shared server",
            Self::OffLimits => "termd or this very command",
        }
    }
}

impl Forest {
    pub fn new(nodes: impl IntoIterator<Item = Node>) -> Self {
        let nodes: HashMap<_, _> = nodes.into_iter().map(|node| (node.id.pid, node)).collect();
        let mut children = HashMap::<_, Vec<_>>::new();
        nodes.values().for_each(|node| children.entry(node.parent).or_default().push(node.id.pid));
        Self { nodes, children }
    }

    pub fn get(&self, pid: i32) -> Option<&Node> {
        self.nodes.get(&pid)
    }

    /// Its parent, that one's parent, and so on.
    pub fn ancestors(&self, pid: i32) -> impl Iterator<Item = &Node> {
        std::iter::successors(self.get(pid), |child| self.get(child.parent)).skip(1).take(self.nodes.len())
    }

    fn children(&self, pid: i32) -> impl Iterator<Item = &Node> {
        self.children.get(&pid).into_iter().flatten().map(|child| &self.nodes[child])
    }

    /// The process and all below it, but for shared servers and what is below those.
    pub fn tree(&self, pid: i32) -> Vec<&Node> {
        let (mut tree, mut next) = (Vec::from_iter(self.get(pid)), 0);
        while let Some(node) = tree.get(next).filter(|_| next < self.nodes.len()) {
            tree.extend(self.children(node.id.pid).filter(|child| child.role != Role::SharedServer));
            next += 1;
        }
        tree
    }

    /// The first process in this one's tree that must not be stopped with a job.
    pub fn obstacle(&self, pid: i32) -> Option<&Node> {
        self.tree(pid).into_iter().find(|node| node.role != Role::Ordinary)
    }

    /// The first process of the job that this one is in. A parent belongs to it if it is in the same process group
    /// and has no other child, or is one of the `holders` of the same port.
    pub fn root_of_job<'a>(&'a self, member: &'a Node, holders: &HashSet<i32>) -> &'a Node {
        let mut root = member;
        for parent in self.ancestors(member.id.pid).take_while(|parent| parent.role == Role::Ordinary) {
            let only_waits = parent.group == root.group && self.children(parent.id.pid).count() == 1;
            if !only_waits && !holders.contains(&parent.id.pid) {
                break;
            }
            root = parent;
        }
        root
    }

    /// The other parts of the pipeline that an interactive shell has started this process in.
    pub fn rest_of_pipeline(&self, root: &Node) -> Vec<&Node> {
        let shell =
            self.get(root.parent).filter(|parent| parent.role == Role::InteractiveShell && parent.group != root.group);
        let siblings = shell.into_iter().flat_map(|shell| self.children(shell.id.pid));
        siblings.filter(|it| it.group == root.group && it.id != root.id && self.obstacle(it.id.pid).is_none()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Role::*;

    fn forest(rows: &[(i32, i32, i32, Role)]) -> Forest {
        Forest::new(rows.iter().map(|&(pid, parent, group, role)| Node {
            id: Identity { pid, ..Identity::default() },
            parent,
            group,
            role,
        }))
    }

    fn root(forest: &Forest, holders: &[i32]) -> i32 {
        forest.root_of_job(forest.get(holders[0]).unwrap(), &holders.iter().copied().collect()).id.pid
    }

    #[test]
    fn a_job_has_its_wrappers_and_its_pipeline_and_no_other_job_of_its_shell() {
        let shell = forest(&[
            (2, 1, 2, InteractiveShell),
            (3, 2, 3, Ordinary),
            (4, 3, 3, Ordinary),
            (5, 2, 3, Ordinary),
            (6, 2, 6, Ordinary),
        ]);
        assert_eq!(root(&shell, &[4]), 3);
        assert_eq!(shell.rest_of_pipeline(shell.get(3).unwrap()).iter().map(|it| it.id.pid).collect::<Vec<_>>(), [5]);
    }

    #[test]
    fn a_parent_with_other_work_is_no_part_of_the_job_unless_it_holds_the_port() {
        let script = forest(&[(2, 1, 2, Ordinary), (3, 2, 2, Ordinary), (4, 2, 2, Ordinary)]);
        assert_eq!((root(&script, &[3]), root(&script, &[3, 2, 4])), (3, 2));
    }

    #[test]
    fn a_job_ends_at_an_agent_and_at_a_shared_server() {
        let nested = forest(&[
            (2, 1, 2, Ordinary),
            (3, 2, 2, Agent),
            (4, 3, 2, Ordinary),
            (5, 4, 5, SharedServer),
            (6, 5, 6, InteractiveShell),
        ]);
        assert_eq!(root(&nested, &[4]), 4);
        assert_eq!([2, 4].map(|pid| nested.obstacle(pid).map(|it| it.role)), [Some(Agent), None]);
    }
}
