/** Splits a message so that its odd parts are what was searched for. */
export function splitAtMatches(message: string, searched: string): string[] {
  const terms = [...searched.matchAll(/(-?)(?:"([^"]*)"|(\S+))/g)]
    .filter(([, minus]) => !minus)
    .map(([, , phrase, word]) => (phrase ?? word ?? "").replace(/\*$/, ""))
    .filter(Boolean)
    .sort((a, b) => b.length - a.length);
  if (terms.length === 0) return [message];
  return message.split(new RegExp(`(${terms.map((term) => term.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|")})`, "i"));
}
