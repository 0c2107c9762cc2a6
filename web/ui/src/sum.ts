/** Adds amounts up, and counts a missing one as 0. */
export function sum(amounts: (number | undefined)[]): number {
  return amounts.reduce<number>((total, amount) => total + (amount ?? 0), 0);
}
