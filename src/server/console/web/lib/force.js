// Places a graph's nodes so that linked ones are near each other. The same graph always looks the same.

/** @typedef {{ x: number, y: number }} Point */

const ROUNDS = 250;
const GOLDEN_ANGLE = Math.PI * (3 - Math.sqrt(5));
/** Keeps unconnected clusters from drifting apart. */
const GRAVITY = 0.35;

/**
 * Fruchterman and Reingold's method, with 1 as the ideal length of a link.
 * @param {number} count @param {[number, number][]} links @param {number} aspect The width over the height.
 * @returns {Point[]}
 */
export function arrange(count, links, aspect) {
  const points = Array.from({ length: count }, (_, at) => ({
    x: Math.sqrt(at) * Math.cos(at * GOLDEN_ANGLE),
    y: Math.sqrt(at) * Math.sin(at * GOLDEN_ANGLE),
  }));
  for (let round = 0; round < ROUNDS; round++) {
    const forces = points.map(({ x, y }) => ({ x: (-GRAVITY * x) / aspect, y: -GRAVITY * y * aspect }));
    const push = (
      /** @type {number} */ one,
      /** @type {number} */ other,
      /** @type {(squared: number) => number} */ strength,
    ) => {
      const x = points[one].x - points[other].x;
      const y = points[one].y - points[other].y;
      const factor = strength(x * x + y * y + 1e-4);
      forces[one].x += x * factor;
      forces[one].y += y * factor;
      forces[other].x -= x * factor;
      forces[other].y -= y * factor;
    };
    for (let one = 0; one < count; one++)
      for (let other = 0; other < one; other++) push(one, other, repulsion);
    for (const [one, other] of links) push(one, other, attraction);
    const stride = (Math.sqrt(count) / 4) * (1 - round / ROUNDS) ** 2;
    forces.forEach(({ x, y }, at) => {
      const factor = Math.min(1, stride / Math.hypot(x, y));
      points[at].x += x * factor;
      points[at].y += y * factor;
    });
  }
  return points;
}

/** @param {number} squared */
const repulsion = (squared) => 1 / squared;
/** @param {number} squared */
const attraction = (squared) => -Math.sqrt(squared);
