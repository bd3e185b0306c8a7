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
    /// Whether a person may be working in it, as in an editor or a REPL.
    pub may_be_in_use: bool,
    /// The pipes at its standard input and output, where the system tells.
    pub input_pipe: Option<u64>,
    pub output_pipe: Option<u64>,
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

    /// The first process of the job that this one is in. A parent belongs to it if it only waits for the job, or is one of
    /// the `holders` of the same port.
    pub fn root_of_job<'a>(&'a self, member: &'a Node, holders: &HashSet<i32>) -> &'a Node {
        let mut root = member;
        for parent in self.ancestors(member.id.pid).take_while(|parent| parent.role == Role::Ordinary) {
            let has_no_other_child = self.children(parent.id.pid).count() == 1 + self.rest_of_pipeline(root).len();
            let only_waits = parent.group == root.group && !parent.may_be_in_use && has_no_other_child;
            if !only_waits && !holders.contains(&parent.id.pid) {
                break;
            }
            root = parent;
        }
        root
    }

    /// The other parts of the pipeline that this process was started in.
    pub fn rest_of_pipeline(&self, part: &Node) -> Vec<&Node> {
        let Some(parent) = self.get(part.parent) else { return Vec::new() };
        let group: Vec<_> = self.children(parent.id.pid).filter(|it| it.group == part.group).collect();
        let mut parts = if self.is_typed_job(part) { group } else { joined_by_pipes(part, &group, parent) };
        parts.retain(|it| it.id != part.id && self.obstacle(it.id.pid).is_none());
        parts
    }

    /// The process group of a job that was typed at a prompt, if all of that may be stopped.
    pub fn own_group(&self, root: &Node) -> Option<i32> {
        let mut members = self.nodes.values().filter(|it| it.group == root.group);
        (self.is_typed_job(root) && members.all(|it| self.obstacle(it.id.pid).is_none())).then_some(root.group)
    }

    /// An interactive shell gives each pipeline a process group.
    fn is_typed_job(&self, part: &Node) -> bool {
        self.get(part.parent).is_some_and(|shell| shell.role == Role::InteractiveShell && shell.group != part.group)
    }
}

/// The siblings that pipes lead to from this one. A pipe with several writers, such as a script's own log, joins nobody.
fn joined_by_pipes<'a>(first: &Node, siblings: &[&'a Node], parent: &Node) -> Vec<&'a Node> {
    let feeds = |writer: &Node, reader: &Node| {
        let pipe = writer.output_pipe;
        let writers = || siblings.iter().filter(|it| it.output_pipe == pipe).count();
        pipe.is_some() && pipe == reader.input_pipe && pipe != parent.output_pipe && writers() == 1
    };
    let (mut joined, mut rest): (Vec<&Node>, Vec<&Node>) = siblings.iter().partition(|it| it.id == first.id);
    while let Some(next) = rest.iter().position(|it| joined.iter().any(|part| feeds(part, it) || feeds(it, part))) {
        joined.push(rest.swap_remove(next));
    }
    joined
}

#[cfg(test)]
mod tests {
    use super::*;
    use Role::*;

    fn forest(rows: &[(i32, i32, i32, Role)]) -> Forest {
        Forest::new(rows.iter().map(|&(pid, parent, group, role)| Node { group, role, ..node(pid, parent) }))
    }

    fn node(pid: i32, parent: i32) -> Node {
        let id = Identity { pid, ..Identity::default() };
        Node { id, parent, group: 2, role: Ordinary, may_be_in_use: false, input_pipe: None, output_pipe: None }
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
        assert_eq!([3, 4].map(|pid| shell.own_group(shell.get(pid).unwrap())), [Some(3), None]);
        assert_eq!(shell.rest_of_pipeline(shell.get(3).unwrap()).iter().map(|it| it.id.pid).collect::<Vec<_>>(), [5]);
    }

    #[test]
    fn a_parent_with_other_work_is_no_part_of_the_job_unless_it_holds_the_port() {
        let script = forest(&[(2, 1, 2, Ordinary), (3, 2, 2, Ordinary), (4, 2, 2, Ordinary)]);
        assert_eq!((root(&script, &[3]), root(&script, &[3, 2, 4])), (3, 2));
    }

    #[test]
    fn a_script_that_runs_only_a_pipeline_is_part_of_the_job() {
        let (writer, reader) =
            (Node { output_pipe: Some(7), ..node(3, 2) }, Node { input_pipe: Some(7), ..node(4, 2) });
        let script = Forest::new([node(2, 1), writer, reader]);
        assert_eq!((root(&script, &[3]), root(&script, &[4])), (2, 2));
    }

    #[test]
    fn servers_that_share_a_logger_are_separate_jobs() {
        let writer = |pid| Node { output_pipe: Some(7), ..node(pid, 2) };
        let script = Forest::new([node(2, 1), writer(3), writer(4), Node { input_pipe: Some(7), ..node(5, 2) }]);
        assert_eq!((root(&script, &[3]), script.rest_of_pipeline(&writer(3)).len()), (3, 0));
    }

    #[test]
    fn a_program_that_somebody_works_in_is_no_wrapper() {
        let editor = Forest::new([Node { may_be_in_use: true, ..node(2, 1) }, node(3, 2), node(4, 3)]);
        assert_eq!(root(&editor, &[4]), 3);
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
