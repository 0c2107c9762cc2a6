import type { Schemas } from "../api/types";
import { bytes, plural } from "../format";

export const wholeCard = 1000;

export function percentOfCard(milli: number): string {
  return `${Number(((100 * milli) / wholeCard).toFixed(1))}%`;
}

/** Such as "25% and 4 GiB of card0". */
export function describeGrant({ IDs, Milli, Memory }: Schemas["CardGrant"]): string {
  const cards = IDs.replaceAll(",", ", ");
  if (Milli === wholeCard) return cards;
  return `${[Milli && percentOfCard(Milli), Memory && bytes(Memory)].filter(Boolean).join(" and ")} of ${cards}`;
}

export function describeRequest({ Count, Share, Memory, Models, SameCard, SingleNUMA }: Schemas["GPURequest"]): string {
  const each = [Share && Share < 1 && percentOfCard(Share * wholeCard), Memory].filter(Boolean).join(" and ");
  const parts = [
    `${each && `${each} of `}${plural(Count || 1, "card")}`,
    Models?.join(" or "),
    SameCard && "shared with its group",
    SingleNUMA && "on one NUMA node",
  ];
  return parts.filter(Boolean).join(", ");
}
