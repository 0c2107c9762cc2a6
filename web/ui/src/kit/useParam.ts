import { useSearch } from "wouter/use-browser-location";

/** A setting that lives in the page's address, so that a link shows the same view. The default is left out of it. */
export function useParam(name: string, fallback = ""): [string, (value: string) => void] {
  const value = new URLSearchParams(useSearch()).get(name) ?? fallback;
  function set(next: string): void {
    const address = new URL(location.href);
    if (next === fallback) address.searchParams.delete(name);
    else address.searchParams.set(name, next);
    history.replaceState(null, "", address);
  }
  return [value, set];
}

/** The same, for a setting with few values. The first is the default. */
export function useChoice<T extends string>(name: string, choices: [T, ...T[]]): [T, (value: T) => void] {
  const [value, set] = useParam(name, choices[0]);
  return [choices.find((choice) => choice === value) ?? choices[0], set];
}
