/** The files that are to go with the next message. */

import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { ROOT, send } from "../api/client";
import { type Upload, upload } from "../api/files";
import { attempt } from "../ui";

export function useUploads() {
  const [files, setFiles] = useState<Upload[]>([]);
  const [underWay, setUnderWay] = useState(0);
  const adding = useMutation({
    mutationFn: upload,
    onMutate: () => setUnderWay((count) => count + 1),
    onSuccess: (file) => setFiles((all) => [...all, file]),
    onSettled: () => setUnderWay((count) => count - 1),
  });
  return {
    files,
    isUploading: underWay > 0,
    add(chosen: FileList | null) {
      for (const file of chosen ?? []) void attempt(() => adding.mutateAsync(file));
    },
    remove(file: Upload) {
      setFiles((all) => all.filter((each) => each !== file));
      void attempt(() => send(new Request(`${ROOT}/files/${file.file_id}`, { method: "DELETE" })));
    },
    forget: (sent: Upload[]) => setFiles((all) => all.filter((each) => !sent.includes(each))),
  };
}
