import type { Schemas } from "../../api/types";
import { bytes, cores, plural } from "../../format";

type Quota = Schemas["Quota"];

/** Each part of a quota, with how many of its units make one of those that are typed. */
export const quotaParts: { key: keyof Quota; label: string; unit: number }[] = [
  { key: "Millicores", label: "Cores", unit: 1000 },
  { key: "Memory", label: "GiB of memory", unit: 2 ** 30 },
  { key: "MilliGPUs", label: "GPUs", unit: 1000 },
  { key: "Instances", label: "Instances", unit: 1 },
];

export type TypedQuota = Partial<Record<keyof Quota, string>>;

export function typedQuota(quota: Quota = {}): TypedQuota {
  return Object.fromEntries(quotaParts.map(({ key, unit }) => [key, quota[key] ? String(quota[key] / unit) : ""]));
}

/** A bound never rounds down to 0, which would lift it. */
export function quotaOf(typed: TypedQuota): Quota {
  const amount = (text: string | undefined, unit: number): number =>
    Number(text) > 0 ? Math.max(Math.round(Number(text) * unit), 1) : 0;
  return Object.fromEntries(quotaParts.map(({ key, unit }) => [key, amount(typed[key], unit)]));
}

export function describeQuota({ Millicores, Memory, MilliGPUs, Instances }: Quota = {}): string {
  const thousandths = (amount: number, unit: string): string => `${cores(amount)} ${unit}${amount === 1000 ? "" : "s"}`;
  const parts = [
    Millicores && thousandths(Millicores, "core"),
    Memory && bytes(Memory),
    MilliGPUs && thousandths(MilliGPUs, "GPU"),
    Instances && plural(Instances, "instance"),
  ];
  return parts.filter(Boolean).join(", ") || "none";
}
