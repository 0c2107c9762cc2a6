import type { ReactNode } from "react";
import { http, reply } from "../../api/client";
import { toBase64 } from "../../api/documents";
import type { Schemas } from "../../api/types";
import { Field } from "../../kit/Field";
import { FileInput, noFile, type TextFile } from "../../parts/FileInput";
import { usesVariables, variablesOf } from "./variables";

/** A template or a Compose file, as the user gave it. */
export interface Source extends TextFile {
  /** What a Compose file would find in the .env beside it. */
  variables: string;
}

export const noSource: Source = { ...noFile, variables: "" };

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
  return (
    <>
      <FileInput
        label="Template or Compose file"
        file={source}
        example={{ name: "hello.yaml", text: example }}
        onChange={(file) => onChange({ ...source, ...file })}
      />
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
