import { useSyncExternalStore } from "react";

// Cookies ignore ports, so the cookie also goes to any application on a master's machine. The key stays with this origin.
const storageName = "serviced.key";
const listeners = new Set<() => void>();

export function sessionKey(): string | null {
  return localStorage.getItem(storageName);
}

export function setSessionKey(key: string | null): void {
  if (key === null) localStorage.removeItem(storageName);
  else localStorage.setItem(storageName, key);
  listeners.forEach((listener) => listener());
}

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  window.addEventListener("storage", listener);
  return () => {
    listeners.delete(listener);
    window.removeEventListener("storage", listener);
  };
}

/** The key, which changes when any tab signs in or out. */
export function useSessionKey(): string | null {
  return useSyncExternalStore(subscribe, sessionKey);
}
