import { useEffect, useRef, useState, type FormEvent, type ReactNode } from "react";
import { navigate } from "wouter/use-browser-location";
import { http, reply } from "../api/client";
import { setSessionKey } from "../api/session";
import type { Schemas } from "../api/types";
import { Button } from "../kit/Button";
import { Field } from "../kit/Field";
import { Failure } from "../kit/States";
import { Command } from "../kit/Text";
import { links } from "../links";
import "./shell.css";

/** Takes a one-time link's code out of the address, so that it stays out of the browser's history. */
function takeCode(): string | null {
  const code = new URLSearchParams(location.hash.slice(1)).get("code");
  if (code) history.replaceState(null, "", location.pathname);
  return code;
}

/** Stands in for whichever page was asked for, which then opens. */
export function SignIn(): ReactNode {
  const [error, setError] = useState<unknown>();
  const [busy, setBusy] = useState(false);
  const password = useRef<HTMLInputElement>(null);

  async function signIn(login: Schemas["Login"]): Promise<void> {
    setBusy(true);
    try {
      const session = await reply(http.POST("/login", { body: { ...login, Browser: true } }));
      setSessionKey(session.Key ?? null);
      if (location.pathname === links.signIn) navigate(links.overview, { replace: true });
    } catch (failure) {
      setError(failure);
      password.current?.select();
    }
    setBusy(false);
  }

  useEffect(() => {
    document.title = "Sign in · serviced";
    function followLink(): void {
      const code = takeCode();
      if (code) void signIn({ Code: code });
    }
    followLink();
    addEventListener("hashchange", followLink);
    return () => removeEventListener("hashchange", followLink);
  }, []);

  function submit(event: FormEvent<HTMLFormElement>): void {
    event.preventDefault();
    const form = new FormData(event.currentTarget);
    void signIn({ Name: String(form.get("name")), Password: String(form.get("password")) });
  }

  return (
    <main className="sign-in">
      <h1>
        <img src="/icon.svg" alt="" /> serviced
      </h1>
      <form className="card stack" onSubmit={submit}>
        <Field label="User name">
          <input name="name" autoComplete="username" autoCapitalize="off" autoFocus required />
        </Field>
        <Field label="Password">
          <input ref={password} name="password" type="password" autoComplete="current-password" required />
        </Field>
        <Failure error={error} />
        <Button type="submit" kind="primary" busy={busy}>
          Sign in
        </Button>
      </form>
      <p className="muted small">No user yet, or locked out? On a master, this prints a link that signs you in once:</p>
      <Command text="serviced ui" />
    </main>
  );
}
