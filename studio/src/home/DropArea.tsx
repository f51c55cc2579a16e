import { FileUp } from "lucide-react";
import { useEffect, useState } from "react";

/** Takes a file that is dropped anywhere on the page, and shows that it will while one is over it. */
export function DropArea({ onFile }: { onFile: (file: File) => void }) {
  const [isOver, setOver] = useState(false);
  useEffect(() => {
    const listening = new AbortController();
    const on = (type: "dragover" | "dragleave" | "drop", heed: (event: DragEvent) => void) => {
      const listener = (event: DragEvent) => {
        if (!event.dataTransfer?.types.includes("Files")) return;
        event.preventDefault();
        heed(event);
      };
      addEventListener(type, listener, { signal: listening.signal });
    };
    on("dragover", () => setOver(true));
    on("dragleave", ({ relatedTarget }) => setOver(relatedTarget !== null));
    on("drop", ({ dataTransfer }) => {
      setOver(false);
      if (dataTransfer?.files[0]) onFile(dataTransfer.files[0]);
    });
    return () => listening.abort();
  }, [onFile]);
  if (!isOver) return null;
  return (
    <div className="home-drop">
      <p className="card row">
        <FileUp aria-hidden size={20} /> Drop a Langflow or Lockgate file to import it
      </p>
    </div>
  );
}
