//! Draws a graph in lanes, one line of text for each node, as `git log --graph` does for commits.

use std::collections::BTreeSet;

/// The lanes after these share one column.
const MOST_LANES: usize = 7;

pub struct Node {
    /// Earlier nodes, each with whether the link is a guess.
    pub parents: Vec<(usize, bool)>,
    pub sign: char,
}

pub struct Drawn {
    pub line: String,
    /// The lanes that go on, for any line of text between this node and the next.
    pub below: String,
}

/// A node keeps its lane until its last child, which takes the lane over.
pub fn draw(nodes: &[Node]) -> Vec<Drawn> {
    let (mut children, mut is_sure) = (vec![0_usize; nodes.len()], vec![false; nodes.len()]);
    for (parent, is_a_guess) in nodes.iter().flat_map(|node| &node.parents) {
        children[*parent] += 1;
        is_sure[*parent] |= !is_a_guess;
    }
    let mut lanes = Lanes::default();
    let mut lane_of = Vec::<usize>::with_capacity(nodes.len());
    let draw_one = |(index, node): (usize, &Node)| {
        node.parents.iter().for_each(|(parent, _)| children[*parent] -= 1);
        let joined = Vec::from_iter(node.parents.iter().map(|(it, _)| (lane_of[*it], children[*it] == 0)));
        let ended = joined.iter().filter(|(_, has_ended)| *has_ended).map(|(lane, _)| *lane);
        let own = ended.clone().min().unwrap_or_else(|| lanes.first_free());
        let is_a_guess = !node.parents.is_empty() && node.parents.iter().all(|(_, is_a_guess)| *is_a_guess);
        let line = lanes.line(own, if is_a_guess && node.sign == '●' { '◌' } else { node.sign }, &joined, is_a_guess);
        ended.chain([own]).for_each(|lane| lanes.set(lane, None));
        lanes.set(own, (children[index] > 0).then_some(if is_sure[index] { '│' } else { '┊' }));
        lane_of.push(own);
        Drawn { line, below: lanes.below() }
    };
    nodes.iter().enumerate().map(draw_one).collect()
}

#[derive(Default)]
struct Lanes {
    /// How each that is in use is drawn.
    strokes: Vec<Option<char>>,
    free: BTreeSet<usize>,
}

impl Lanes {
    fn first_free(&self) -> usize {
        self.free.first().copied().unwrap_or(self.strokes.len())
    }

    fn set(&mut self, lane: usize, stroke: Option<char>) {
        self.strokes.resize(self.strokes.len().max(lane + 1), None);
        self.strokes[lane] = stroke;
        _ = if stroke.is_some() { self.free.remove(&lane) } else { self.free.insert(lane) };
    }

    fn stroke(&self, column: usize) -> Option<char> {
        let free_before = self.free.range(..MOST_LANES).count();
        let has_more = self.strokes.len().saturating_sub(MOST_LANES) > self.free.len() - free_before;
        if column < MOST_LANES { *self.strokes.get(column)? } else { has_more.then_some('╎') }
    }

    fn below(&self) -> String {
        let cells = (0..=MOST_LANES).flat_map(|column| [self.stroke(column).unwrap_or(' '), ' ']);
        String::from_iter(cells).trim_end().to_owned()
    }

    /// `joined` are the lanes of its parents, each with whether it ends here.
    fn line(&self, own: usize, sign: char, joined: &[(usize, bool)], is_a_guess: bool) -> String {
        let own = own.min(MOST_LANES);
        let columns = || joined.iter().map(|(lane, _)| (*lane).min(MOST_LANES)).chain([own]);
        let (left, right) = (columns().min().unwrap_or(own), columns().max().unwrap_or(own));
        let across = if is_a_guess { '┄' } else { '─' };
        let cell = |column: usize| match joined.iter().find(|(lane, _)| (*lane).min(MOST_LANES) == column) {
            _ if column == own => sign,
            Some((_, true)) => {
                if column == right {
                    '╯'
                } else if column == left {
                    '╰'
                } else {
                    '┴'
                }
            }
            Some((_, false)) => {
                if column == right {
                    '┤'
                } else if column == left {
                    '├'
                } else {
                    '┼'
                }
            }
            None => self.stroke(column).unwrap_or(if (left..right).contains(&column) { across } else { ' ' }),
        };
        let cells = (0..=MOST_LANES).flat_map(|it| [cell(it), if (left..right).contains(&it) { across } else { ' ' }]);
        String::from_iter(cells).trim_end().to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(parents: &[&[usize]]) -> Vec<String> {
        let node = |parents: &&[usize]| Node { parents: parents.iter().map(|it| (*it, false)).collect(), sign: '●' };
        draw(&Vec::from_iter(parents.iter().map(node))).into_iter().map(|it| it.line).collect()
    }

    #[test]
    fn a_fan_out_and_its_join_and_an_agent_used_as_a_tool() {
        assert_eq!(lines(&[&[], &[0], &[0], &[0], &[1, 2, 3]]), ["●", "├─●", "├─│─●", "● │ │", "●─┴─╯"]);
        assert_eq!(lines(&[&[], &[0], &[1], &[0, 2], &[3]]), ["●", "├─●", "│ ●", "●─╯", "●"]);
    }

    #[test]
    fn a_wide_fan_out_keeps_to_its_columns_and_frees_them() {
        let all = Vec::from_iter(1..=300);
        let mut parents: Vec<&[usize]> = vec![&[]];
        parents.extend([&[0][..]; 300].into_iter().chain([&all[..], &[301]]));
        let lines = lines(&parents);
        assert_eq!(lines[299..], ["├─│─│─│─│─│─│─●", "● │ │ │ │ │ │ ╎", "●─┴─┴─┴─┴─┴─┴─╯", "●"]);
    }
}
