import { useEffect } from "react";
import { navigate } from "wouter/use-browser-location";
import { areas } from "./areas";

/** Ctrl-K finds anything, / reaches the page's filter, and g with a letter goes to an area. */
export function useShortcuts(find: () => void): void {
  useEffect(() => {
    let last = "";
    function press(event: KeyboardEvent): void {
      const target = event.target instanceof Element ? event.target : document.body;
      const afterG = last === "g";
      last = "";
      // A terminal needs every key, and a dialog must not be left by accident.
      if (target.closest(".xterm") || document.querySelector("dialog[open]")) return;
      if ((event.ctrlKey || event.metaKey) && event.key === "k") {
        event.preventDefault();
        find();
      }
      if (event.ctrlKey || event.metaKey || event.altKey || target.closest("input, select, textarea")) return;
      last = event.key;
      const area = afterG ? areas.find(({ key }) => key === event.key) : undefined;
      if (area) navigate(area.href);
      if (event.key === "/" || event.key === "?") {
        event.preventDefault();
        const filter = event.key === "/" && document.querySelector<HTMLElement>("main input[type=search]");
        if (filter) filter.focus();
        else find();
      }
    }
    document.addEventListener("keydown", press);
    return () => document.removeEventListener("keydown", press);
  }, [find]);
}
