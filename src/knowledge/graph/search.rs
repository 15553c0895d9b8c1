//! The part of a graph that has been read so far, and the paths in it.

use std::collections::{BTreeSet, HashMap, VecDeque};

/// Dense graphs have more dead ends than can be tried.
const MAX_STEPS: usize = 200_000;

/// A memory, by the order in which it was first seen.
pub type Node = usize;

#[derive(Default)]
pub struct Known {
    pub ids: Vec<String>,
    nodes: HashMap<String, Node>,
    neighbours: Vec<BTreeSet<Node>>,
}

impl Known {
    pub fn node(&mut self, id: &str) -> Node {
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

    /// Up to `wanted` paths without repeats, shortest first, and whether the search was given up.
    pub fn paths(&self, from: Node, to: Node, max_hops: usize, wanted: usize) -> (Vec<Vec<Node>>, bool) {
        let mut search = Search {
            known: self,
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

    /// No path comes back to its start, so that is no short cut.
    fn distances_to(&self, to: Node, start: Node) -> Vec<usize> {
        let (mut distances, mut queue) = (vec![usize::MAX; self.ids.len()], VecDeque::from([to]));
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

struct Search<'a> {
    known: &'a Known,
    distances: Vec<usize>,
    to: Node,
    wanted: usize,
    found: Vec<Vec<Node>>,
    steps: usize,
}

impl Search<'_> {
    /// Finds the ways to end `path` in exactly `hops` more.
    fn extend(&mut self, path: &mut Vec<Node>, hops: usize) {
        let Some(&tip) = path.last().filter(|_| self.found.len() < self.wanted) else { return };
        if tip == self.to || hops == 0 {
            self.found.extend((tip == self.to && hops == 0).then(|| path.clone()));
            return;
        }
        for &next in &self.known.neighbours[tip] {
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
