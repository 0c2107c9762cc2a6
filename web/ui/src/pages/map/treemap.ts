import { sum } from "../../sum";

export interface Rect {
  x: number;
  y: number;
  width: number;
  height: number;
}

/** Cuts a rectangle into parts with areas in proportion to the weights, in their order, and as near to squares as halving gives. */
export function tile(weights: number[], rect: Rect): Rect[] {
  if (weights.length <= 1) return weights.map(() => rect);
  const total = sum(weights);
  let [cut, before] = [1, weights[0] ?? 0];
  for (; cut < weights.length - 1 && before + (weights[cut] ?? 0) / 2 < total / 2; cut++) before += weights[cut] ?? 0;
  const share = before / total;
  const { x, y, width, height } = rect;
  const [first, second] =
    width >= height
      ? [
          { ...rect, width: width * share },
          { ...rect, x: x + width * share, width: width * (1 - share) },
        ]
      : [
          { ...rect, height: height * share },
          { ...rect, y: y + height * share, height: height * (1 - share) },
        ];
  return [...tile(weights.slice(0, cut), first), ...tile(weights.slice(cut), second)];
}

/** A part of a host that an instance is drawn with at least, so that one which asks for little can still be seen and clicked. */
const leastShare = 1 / 24;

/** Lays instances out in a box, which they fill from the bottom as they fill the host. */
export function fill(requests: number[], capacity: number, box: Rect): Rect[] {
  const shares = requests.map((request) => (capacity > 0 ? request / capacity : 0));
  const committed = sum(shares);
  // Drawing small ones larger must not make a host with room look full.
  const least = Math.max(Math.min(leastShare, (1 - committed) / 2 / requests.length), 0.001);
  const drawn = shares.map((share) => Math.max(share, least));
  const level = Math.min(sum(drawn), 1);
  return tile(drawn, { ...box, y: box.y + box.height * (1 - level), height: box.height * level });
}
