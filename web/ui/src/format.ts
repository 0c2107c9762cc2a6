const whole = new Intl.NumberFormat("en-US");

/** About three significant digits. */
export function digits(value: number): string {
  return value >= 100 ? whole.format(Math.round(value)) : String(Number(value.toPrecision(value >= 1 ? 3 : 2)));
}

export function count(value: number): string {
  return whole.format(value);
}

/** "1 host", "2 hosts". */
export function plural(value: number, one: string, many = `${one}s`): string {
  return `${count(value)} ${value === 1 ? one : many}`;
}

export function bytes(value = 0): string {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const power = Math.min(Math.max(Math.floor(Math.log2(value) / 10), 0), units.length - 1);
  return `${digits(value / 1024 ** power)} ${units[power]}`;
}

/** Millicores as a number of cores, with no unit. */
export function cores(millicores = 0): string {
  return digits(millicores / 1000);
}

/** A duration in its two largest units. */
export function duration(millis: number): string {
  const seconds = Math.max(Math.floor(millis / 1000), 0);
  const [days, hours, minutes] = [Math.floor(seconds / 86400), Math.floor(seconds / 3600) % 24, Math.floor(seconds / 60) % 60];
  if (days > 0) return hours > 0 ? `${days} d ${hours} h` : `${days} d`;
  if (hours > 0) return minutes > 0 ? `${hours} h ${minutes} min` : `${hours} h`;
  return minutes > 0 ? `${minutes} min` : `${seconds} s`;
}

/** The same, with the seconds of one that is under an hour. */
export function exactDuration(millis: number): string {
  const seconds = Math.floor(millis / 1000) % 60;
  return millis >= 60_000 && millis < 3_600_000 && seconds > 0 ? `${duration(millis)} ${seconds} s` : duration(millis);
}

export function latency(seconds: number): string {
  return seconds >= 1 ? `${digits(seconds)} s` : `${digits(seconds * 1000)} ms`;
}

/** A ratio, which is never rounded to all or to none. */
export function percent(ratio: number): string {
  if (ratio > 0 && ratio < 0.0001) return "<0.01%";
  if (ratio > 0.9999 && ratio < 1) return ">99.99%";
  return `${Number((100 * ratio).toFixed(2))}%`;
}

const two = (value: number): string => String(value).padStart(2, "0");

/** The local time of day. */
export function clock(at: Date, withSeconds = true): string {
  return `${two(at.getHours())}:${two(at.getMinutes())}${withSeconds ? `:${two(at.getSeconds())}` : ""}`;
}

/** The local date and time, in an order that reads the same everywhere. */
export function moment(at: Date): string {
  return `${at.getFullYear()}-${two(at.getMonth() + 1)}-${two(at.getDate())} ${clock(at)}`;
}

/** A master's message as the start of a sentence. */
export function capitalized(text: string): string {
  // A path or a file name keeps its case.
  return /^\S*(\/|[.:]\w)/.test(text) ? text : text.charAt(0).toUpperCase() + text.slice(1);
}

/** Quotes a word of a command that the user is invited to copy. */
export function shellWord(word: string): string {
  return /^[\p{L}\p{N}_./:@+,=-]+$/u.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

/** Whether some text holds every word that was typed. */
export function matches(typed: string, ...texts: (string | undefined)[]): boolean {
  const text = texts.join(" ").toLowerCase();
  return typed
    .toLowerCase()
    .split(/\s+/)
    .every((word) => text.includes(word));
}

/** Puts web2 before web10. */
export const byName = new Intl.Collator("en", { numeric: true }).compare;
