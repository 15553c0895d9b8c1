// Places a graph that has no cycle in columns, each node to the right of all that it waits for.

/**
 * @param {string[]} ids @param {[before: string, after: string][]} arrows
 * @returns {Map<string, { column: number, row: number }>}
 */
export function layers(ids, arrows) {
  const into = Map.groupBy(arrows, ([, after]) => after);
  /** @type {Map<string, { column: number, row: number }>} */
  const places = new Map();
  /** @type {Set<string>} */
  const taken = new Set();
  const visited = new Set();
  const place = (/** @type {string} */ id) => {
    // Sites that were apart can each add one half of a cycle.
    if (visited.has(id)) return places.get(id);
    visited.add(id);
    const earlier = (into.get(id) ?? []).flatMap(([before]) => place(before) ?? []);
    const column = Math.max(-1, ...earlier.map((each) => each.column)) + 1;
    let row = earlier.length > 0 ? Math.min(...earlier.map((each) => each.row)) : 0;
    while (taken.has(`${column} ${row}`)) row++;
    taken.add(`${column} ${row}`);
    places.set(id, { column, row });
    return places.get(id);
  };
  // The ends of chains first, so that each chain stays together and lone nodes come last.
  const leading = new Set(arrows.map(([before]) => before));
  [...ids.filter((id) => into.has(id) && !leading.has(id)), ...ids].forEach(place);
  return places;
}
