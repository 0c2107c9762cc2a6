import { FitAddon } from "@xterm/addon-fit";
import { Terminal } from "@xterm/xterm";
import { useEffect, useRef, type ReactNode } from "react";
import { apiRoot } from "../../../api/client";
import { sessionKey } from "../../../api/session";
import type { Schemas } from "../../../api/types";
import type { Tone } from "../../../kit/Status";
import { Session } from "./Session";
import "@xterm/xterm/css/xterm.css";

export interface Phase {
  live: boolean;
  tone: Tone;
  label: string;
  message?: string;
}

function newTerminal(element: HTMLElement): { terminal: Terminal; dispose: () => void } {
  const style = getComputedStyle(element);
  const terminal = new Terminal({
    fontFamily: style.fontFamily,
    fontSize: 13,
    lineHeight: 1.2,
    scrollback: 5000,
    minimumContrastRatio: 4.5,
  });
  function recolour(): void {
    const { color: foreground, backgroundColor: background, outlineColor: selectionBackground } = style;
    terminal.options.theme = { foreground, background, cursor: foreground, cursorAccent: background, selectionBackground };
  }
  const fit = new FitAddon();
  const [sizes, themes, scheme] = [
    new ResizeObserver(() => fit.fit()),
    new MutationObserver(recolour),
    matchMedia("(prefers-color-scheme: dark)"),
  ];
  terminal.loadAddon(fit);
  // Tab belongs to the shell, so this is the keyboard's way out.
  terminal.attachCustomKeyEventHandler((event) => !(event.key === "Tab" && event.shiftKey));
  recolour();
  terminal.open(element);
  fit.fit();
  sizes.observe(element);
  themes.observe(document.documentElement, { attributeFilter: ["data-theme"] });
  scheme.addEventListener("change", recolour);
  function dispose(): void {
    sizes.disconnect();
    themes.disconnect();
    scheme.removeEventListener("change", recolour);
    terminal.dispose();
  }
  return { terminal, dispose };
}

function connect(terminal: Terminal, id: string, command: Schemas["Exec"], report: (phase: Phase) => void): () => void {
  const address = `${location.origin.replace(/^http/, "ws")}${apiRoot}/services/${encodeURIComponent(id)}/exec`;
  const socket = new WebSocket(address, ["serviced.terminal", `key.${sessionKey()}`]);
  const size = (): { Rows: number; Columns: number } => ({ Rows: terminal.rows, Columns: terminal.cols });
  const fail = (message: string): void => report({ live: false, tone: "bad", label: "disconnected", message });
  const session = new Session((message) => socket.readyState === WebSocket.OPEN && socket.send(message), {
    notice: (message) => report({ live: true, tone: "busy", label: "waiting", message }),
    output: (data, consumed) => terminal.write(data, consumed),
    started: () => {
      report({ live: true, tone: "good", label: "connected" });
      session.resize(size());
      terminal.focus();
    },
    ended: (end) => {
      socket.onclose = null;
      if ("failure" in end) fail(end.failure);
      else report({ live: false, tone: "idle", label: `exited with code ${end.code}` });
    },
  });
  socket.binaryType = "arraybuffer";
  socket.onopen = () => session.request({ ...command, Terminal: { ...size(), Type: "xterm-256color" } });
  socket.onmessage = (event: MessageEvent<ArrayBuffer>) => session.receive(new Uint8Array(event.data));
  socket.onclose = () => fail("the connection to the master broke, which ends the shell and all that it started");
  const listeners = [
    terminal.onData((text) => session.type(new TextEncoder().encode(text))),
    terminal.onBinary((text) => session.type(Uint8Array.from(text, (byte) => byte.charCodeAt(0)))),
    terminal.onResize(() => session.resize(size())),
  ];
  return () => {
    listeners.forEach((listener) => listener.dispose());
    socket.onclose = socket.onmessage = null;
    socket.close();
  };
}

/** Runs a command for as long as there is one, and keeps its output in sight afterwards. */
export function Screen({
  id,
  command,
  report,
}: {
  id: string;
  command?: Schemas["Exec"];
  report: (phase: Phase) => void;
}): ReactNode {
  const element = useRef<HTMLDivElement>(null);
  const terminal = useRef<Terminal>(null);
  useEffect(() => {
    if (!element.current) return undefined;
    const made = newTerminal(element.current);
    terminal.current = made.terminal;
    return made.dispose;
  }, []);
  useEffect(() => {
    if (!command || !terminal.current) return undefined;
    terminal.current.reset();
    return connect(terminal.current, id, command, report);
  }, [id, command, report]);
  return (
    <div className="screen">
      <div ref={element} />
    </div>
  );
}
