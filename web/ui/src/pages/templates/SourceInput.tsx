import { Upload } from "lucide-react";
import { useRef, type ReactNode } from "react";
import { http, reply } from "../../api/client";
import { toBase64 } from "../../api/documents";
import type { Schemas } from "../../api/types";
import { Button } from "../../kit/Button";
import { Field } from "../../kit/Field";
import { usesVariables, variablesOf } from "./variables";

/** A template or a Compose file, as the user gave it. */
export interface Source {
  name: string;
  text: string;
  /** What a Compose file would find in the .env beside it. */
  variables: string;
}

export const noSource: Source = { name: "pasted", text: "", variables: "" };

const example = `Name: hello
Services:
  - Name: hello
    ImageID: busybox
    Command: sh -c 'while echo hello; do sleep 5; done'
    Instances: 2
    RAMCommitment: 16M
`;

/** Has the master read it, and convert it if it is Compose. */
export async function compile(source: Source): Promise<Schemas["Compiled"]> {
  const File = { Name: source.name, Content: toBase64(source.text) };
  const Variables = usesVariables(source.text) ? variablesOf(source.variables) : undefined;
  return reply(http.POST("/templates/compile", { body: { File, Variables } }));
}

export function SourceInput({ source, onChange }: { source: Source; onChange: (source: Source) => void }): ReactNode {
  const picker = useRef<HTMLInputElement>(null);
  async function read(input: HTMLInputElement): Promise<void> {
    const file = input.files?.[0];
    if (file) onChange({ ...source, name: file.name, text: await file.text() });
    input.value = ""; // so that the same file can be chosen again once it is mended
  }
  return (
    <>
      <Field label="Template or Compose file">
        <textarea
          className="mono"
          rows={13}
          wrap="off"
          spellCheck={false}
          required
          placeholder="Paste YAML or JSON here"
          value={source.text}
          onChange={(event) => onChange({ ...source, text: event.target.value })}
        />
      </Field>
      <div className="row">
        <input ref={picker} type="file" hidden accept=".yaml,.yml,.json" onChange={(event) => void read(event.target)} />
        <Button small icon={Upload} onClick={() => picker.current?.click()}>
          Choose a file
        </Button>
        {source.text === "" && (
          <Button small kind="quiet" onClick={() => onChange({ ...source, name: "hello.yaml", text: example })}>
            Try an example
          </Button>
        )}
      </div>
      {usesVariables(source.text) && (
        <Field label="Variables" hint="One NAME=VALUE a line, as in the .env beside the file.">
          <textarea
            className="mono"
            rows={3}
            spellCheck={false}
            autoCapitalize="off"
            value={source.variables}
            onChange={(event) => onChange({ ...source, variables: event.target.value })}
          />
        </Field>
      )}
    </>
  );
}
