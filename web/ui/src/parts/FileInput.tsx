import { Upload } from "lucide-react";
import { useRef, type ReactNode } from "react";
import { Button } from "../kit/Button";
import { Field } from "../kit/Field";

export interface TextFile {
  name: string;
  text: string;
}

export const noFile: TextFile = { name: "pasted", text: "" };

/** A file of YAML or JSON, pasted or chosen. */
export function FileInput(props: {
  label: string;
  file: TextFile;
  example: TextFile;
  onChange: (file: TextFile) => void;
}): ReactNode {
  const { file, onChange } = props;
  const picker = useRef<HTMLInputElement>(null);
  async function read(input: HTMLInputElement): Promise<void> {
    const chosen = input.files?.[0];
    if (chosen) onChange({ name: chosen.name, text: await chosen.text() });
    input.value = ""; // so that the same file can be chosen again once it is mended
  }
  return (
    <>
      <Field label={props.label}>
        <textarea
          className="mono"
          rows={13}
          wrap="off"
          spellCheck={false}
          required
          placeholder="Paste YAML or JSON here"
          value={file.text}
          onChange={(event) => onChange({ name: file.name, text: event.target.value })}
        />
      </Field>
      <div className="row">
        <input ref={picker} type="file" hidden accept=".yaml,.yml,.json" onChange={(event) => void read(event.target)} />
        <Button small icon={Upload} onClick={() => picker.current?.click()}>
          Choose a file
        </Button>
        {file.text === "" && (
          <Button small kind="quiet" onClick={() => onChange(props.example)}>
            Try an example
          </Button>
        )}
      </div>
    </>
  );
}
