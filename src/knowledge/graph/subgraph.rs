//! The part of the link graph that has been read so far, and the search for paths in it.

use std::collections::{BTreeSet, HashMap, VecDeque};

/// The step limit of a path search. A dense graph has too many dead ends to try them all.
const MAX_STEPS: usize = 200_000;

/// A memory's index in the subgraph, assigned in order of discovery.
pub type Node = usize;

/// An undirected graph of memories, held in memory.
#[derive(Default)]
pub struct Subgraph {
    pub ids: Vec<String>,
    nodes: HashMap<String, Node>,
    neighbours: Vec<BTreeSet<Node>>,
}

impl Subgraph {
    pub fn intern(&mut self, id: &str) -> Node {
        if let Some(node) = self.nodes.get(id) {
            return *node;
        }
        self.nodes.insert(id.to_owned(), self.ids.len());
        self.ids.push(id.to_owned());
        self.neighbours.push(BTreeSet::new());
        self.ids.len() - 1
    }

    pub fn connect(&mut self, one: Node, other: Node) {
        self.neighbours[one].insert(other);
        self.neighbours[other].insert(one);
    }

    /// Finds up to `wanted` paths that repeat no node, shortest first. Also returns whether the search hit
    /// its step limit.
    pub fn paths(&self, from: Node, to: Node, max_hops: usize, wanted: usize) -> (Vec<Vec<Node>>, bool) {
        let mut search = PathSearch {
            subgraph: self,
            distances: self.distances_to(to, from),
            to,
            wanted,
            found: Vec::new(),
            steps: 0,
        };
        for hops in 0..=max_hops {
            search.extend(&mut vec![from], hops);
        }
        (search.found, search.steps > MAX_STEPS)
    }

    /// Computes each node's distance to `to`. Routes through `start` do not count, because a path never
    /// returns to its start.
    fn distances_to(&self, to: Node, start: Node) -> Vec<usize> {
        let mut distances = vec![usize::MAX; self.ids.len()];
        let mut queue = VecDeque::from([to]);
        distances[to] = 0;
        while let Some(node) = queue.pop_front() {
            for &next in self.neighbours[node].iter().filter(|_| node != start) {
                if distances[next] == usize::MAX {
                    distances[next] = distances[node] + 1;
                    queue.push_back(next);
                }
            }
        }
        distances
    }
}

struct PathSearch<'a> {
    subgraph: &'a Subgraph,
    distances: Vec<usize>,
    to: Node,
    wanted: usize,
    found: Vec<Vec<Node>>,
    steps: usize,
}

impl PathSearch<'_> {
    /// Finds the ways to extend `path` to the target in exactly `hops` more hops.
    fn extend(&mut self, path: &mut Vec<Node>, hops: usize) {
        let Some(&tip) = path.last().filter(|_| self.found.len() < self.wanted) else { return };
        if tip == self.to || hops == 0 {
            self.found.extend((tip == self.to && hops == 0).then(|| path.clone()));
            return;
        }
        for &next in &self.subgraph.neighbours[tip] {
            self.steps += 1;
            if self.steps > MAX_STEPS {
                return;
            }
            if self.distances[next] < hops && !path.contains(&next) {
                path.push(next);
                self.extend(path, hops - 1);
                path.pop();
            }
        }
    }
}
