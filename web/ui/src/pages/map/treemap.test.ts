import { expect, test } from "vitest";
import { fill, tile, type Rect } from "./treemap";

const box = { x: 0, y: 0, width: 200, height: 100 };
const share = (rects: Rect[]): number => rects.reduce((sum, rect) => sum + rect.width * rect.height, 0) / 20_000;

test("parts have the areas of their weights, and do not overlap", () => {
  const weights = [8, 1, 1, 4, 2, 3, 1];
  const parts = tile(weights, box);
  parts.forEach((a, i) => {
    expect(share([a])).toBeCloseTo((weights[i] ?? 0) / 20);
    for (const b of parts.slice(i + 1)) {
      const across = Math.min(a.x + a.width, b.x + b.width) - Math.max(a.x, b.x);
      const down = Math.min(a.y + a.height, b.y + b.height) - Math.max(a.y, b.y);
      expect(Math.min(across, down)).toBeLessThan(1e-9);
    }
  });
});

test("a box is as full as its host", () => {
  expect(share(fill([2, 4], 8, box))).toBeCloseTo(0.75);
  expect(share(fill([8, 8], 8, box))).toBeCloseTo(1);
  expect(fill([], 8, box)).toEqual([]);
});

test("instances that ask for nothing are seen, and leave the room that there is", () => {
  const parts = fill(new Array<number>(100).fill(0), 8, box);
  expect(parts.every((part) => part.width > 0 && part.height > 0)).toBe(true);
  expect(share(parts)).toBeCloseTo(0.5);
});
