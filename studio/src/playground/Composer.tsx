import { useMutation } from "@tanstack/react-query";
import { ArrowUp, Paperclip, Play, Square, X } from "lucide-react";
import type { KeyboardEvent, ReactNode, SyntheticEvent } from "react";
import { FileTrigger } from "react-aria-components";
import { messageOf } from "../api/client";
import type { Upload } from "../api/files";
import { attempt, Button, IconButton, Notice, TextField } from "../ui";
import { phaseOf, stop, type Turn } from "./conversation";
import { useUnsent } from "./drafts";
import { useUploads } from "./uploads";

type Props = {
  latest?: Turn;
  /** With none, it has no message box, and just runs. */
  placeholder?: string;
  takesFiles?: boolean;
  /** It may be sent with nothing in it. */
  isOptional?: boolean;
  onSend: (text: string, files: Upload[]) => Promise<void>;
  children?: ReactNode;
};

export function Composer({ latest, placeholder, takesFiles, isOptional, onSend, children }: Props) {
  const [text, setText] = useUnsent(`message ${placeholder}`);
  const { files, isUploading, add, remove, forget } = useUploads();
  const sending = useMutation({
    mutationFn: (draft: { text: string; files: Upload[] }) => onSend(draft.text.trim(), draft.files),
    onMutate: () => setText(""),
    onSuccess: (_, draft) => forget(draft.files),
    onError: (_, draft) => setText(draft.text + text),
  });
  const phase = latest ? phaseOf(latest) : "over";
  const hasContent = isOptional || !!text.trim() || files.length > 0;
  const canSend = hasContent && phase !== "running" && !isUploading && !sending.isPending;

  function submit(event: SyntheticEvent) {
    event.preventDefault();
    if (canSend) sending.mutate({ text, files });
  }
  function sendOnEnter(event: KeyboardEvent) {
    if (event.key === "Enter" && !event.shiftKey && !event.nativeEvent.isComposing) submit(event);
  }
  function take(event: SyntheticEvent, given: DataTransfer) {
    if (!takesFiles || !given.files.length) return;
    event.preventDefault();
    event.stopPropagation();
    add(given.files);
  }

  return (
    <form
      className="playground-composer"
      onSubmit={submit}
      onPaste={(event) => take(event, event.clipboardData)}
      onDrop={(event) => take(event, event.dataTransfer)}
      onDragOver={(event) => takesFiles && event.preventDefault()}
    >
      {sending.error && <Notice tone="danger">{messageOf(sending.error)}</Notice>}
      {children}
      {files.length > 0 && (
        <ul className="bare playground-files row wrap" aria-label="Attachments">
          {files.map((file) => (
            <li key={file.file_id} className="row small">
              <span className="clip">{file.name}</span>
              <IconButton label={`Remove ${file.name}`} icon={X} onPress={() => remove(file)} />
            </li>
          ))}
        </ul>
      )}
      {placeholder && (
        <TextField
          label="Message"
          hideLabel
          autoFocus={matchMedia("(pointer: fine)").matches}
          rows={2}
          placeholder={placeholder}
          value={text}
          onChange={setText}
          onKeyDown={sendOnEnter}
        />
      )}
      <div className="row">
        {takesFiles && (
          <FileTrigger allowsMultiple onSelect={add}>
            <IconButton label="Attach files" icon={Paperclip} />
          </FileTrigger>
        )}
        <span className="grow muted small">{isUploading && "Uploading…"}</span>
        {latest && phase !== "over" && (
          <Button icon={Square} onPress={() => attempt(() => stop(latest.threadId))}>
            Stop
          </Button>
        )}
        <Button type="submit" variant="primary" icon={placeholder ? ArrowUp : Play} isDisabled={!canSend}>
          {placeholder ? "Send" : "Run"}
        </Button>
      </div>
    </form>
  );
}
