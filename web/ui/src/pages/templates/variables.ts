/** Whether a text looks like a Compose file that names a variable. A template's key is `Services`. */
export function usesVariables(text: string): boolean {
  return /^(services|\s*\{?\s*"services")\s*:/m.test(text) && /\$\{?[A-Za-z_]/.test(text.replaceAll("$$", ""));
}

/** Reads lines of NAME=VALUE, with the comments and quotes of a .env file. Nothing in a value is expanded. */
export function variablesOf(typed: string): Record<string, string> {
  const entries = typed.split("\n").flatMap((line, i) => {
    if (/^\s*(#|$)/.test(line)) return [];
    const [, name, value = ""] = /^(?:export\s+)?([A-Za-z_]\w*)\s*=\s*(.*)$/.exec(line.trim()) ?? [];
    if (!name) throw new Error(`line ${i + 1} of the variables must be NAME=VALUE`);
    return [[name, /^(["'])(.*?)\1(\s+#.*)?$/.exec(value)?.[2] ?? value.replace(/\s+#.*/, "")] as const];
  });
  return Object.fromEntries(entries);
}
