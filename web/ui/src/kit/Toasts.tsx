import { X } from "lucide-react";
import { createContext, useCallback, useContext, useRef, useState, type ReactNode } from "react";
import { Button } from "./Button";
import { toneIcons } from "./States";
import type { Tone } from "./Status";
import { Prose } from "./Text";
import "./overlays.css";

type Show = (tone: Tone, text: string) => void;

const ToastContext = createContext<Show>(() => undefined);

/** Good news fades. Warnings and failures stay until they are dismissed. */
export function useToast(): Show {
  return useContext(ToastContext);
}

const maxToasts = 5;
const fadeMillis = 5000;

export function Toasts({ children }: { children: ReactNode }): ReactNode {
  const [toasts, setToasts] = useState<{ id: number; tone: Tone; text: string }[]>([]);
  const lastID = useRef(0);
  const dismiss = useCallback((id: number) => setToasts((all) => all.filter((toast) => toast.id !== id)), []);
  const show = useCallback<Show>(
    (tone, text) => {
      const id = ++lastID.current;
      setToasts((all) => [...all, { id, tone, text }].slice(-maxToasts));
      if (tone === "good") setTimeout(() => dismiss(id), fadeMillis);
    },
    [dismiss],
  );
  return (
    <ToastContext value={show}>
      {children}
      <div className="toasts" role="log" aria-label="Messages">
        {toasts.map(({ id, tone, text }) => {
          const Icon = toneIcons[tone];
          return (
            <div key={id} className="toast" data-tone={tone}>
              <Icon />
              <Prose text={text} />
              <Button kind="quiet" small icon={X} title="Dismiss" onClick={() => dismiss(id)} />
            </div>
          );
        })}
      </div>
    </ToastContext>
  );
}
