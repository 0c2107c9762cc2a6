import { Ellipsis, type LucideIcon } from "lucide-react";
import { useId, useRef, type KeyboardEvent, type ReactNode } from "react";
import { Button } from "./Button";

export interface MenuItem {
  label: string;
  icon?: LucideIcon;
  danger?: boolean;
  run: () => void;
}

const itemHeight = 34;

/** The less common actions. Items that are false are left out, and with none there is no button. */
export function Menu({ label, items, small }: { label: string; items: (MenuItem | false)[]; small?: boolean }): ReactNode {
  const id = useId();
  const list = useRef<HTMLDivElement>(null);
  const offered = items.filter((item) => item !== false);
  if (offered.length === 0) return null;

  function placeBeside(button: HTMLElement): void {
    const box = button.getBoundingClientRect();
    const height = offered.length * itemHeight + 14;
    const top = box.bottom + height < innerHeight ? box.bottom + 4 : Math.max(box.top - height, 4);
    list.current?.style.setProperty(
      "inset",
      `${top}px ${Math.max(document.documentElement.clientWidth - Math.max(box.right, 220), 8)}px auto auto`,
    );
  }

  function moveFocus(event: KeyboardEvent): void {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step === undefined) return;
    event.preventDefault();
    const buttons = [...event.currentTarget.querySelectorAll("button")];
    buttons.at((buttons.findIndex((button) => button === document.activeElement) + step) % buttons.length)?.focus();
  }

  return (
    <>
      <Button
        icon={Ellipsis}
        title={label}
        small={small}
        kind={small ? "quiet" : undefined}
        popoverTarget={id}
        aria-haspopup="menu"
        onClick={(event) => placeBeside(event.currentTarget)}
      />
      <div
        id={id}
        ref={list}
        popover="auto"
        role="menu"
        className="menu"
        onKeyDown={moveFocus}
        onToggle={(event) => event.newState === "open" && event.currentTarget.querySelector("button")?.focus()}
      >
        {offered.map(({ label, icon: Icon, danger, run }) => (
          <button
            key={label}
            type="button"
            role="menuitem"
            data-danger={danger}
            onClick={() => {
              list.current?.hidePopover();
              run();
            }}
          >
            {Icon && <Icon />}
            {label}
          </button>
        ))}
      </div>
    </>
  );
}
