/** The files that are to go with the next message. */

import { useIsMutating, useMutation } from "@tanstack/react-query";
import { useId, useState } from "react";
import { http } from "../api/client";
import { type Upload, upload } from "../api/files";
import { attempt } from "../ui";

export function useUploads() {
  const [files, setFiles] = useState<Upload[]>([]);
  const mutationKey = ["upload", useId()];
  const adding = useMutation({
    mutationKey,
    mutationFn: upload,
    onSuccess: (file) => setFiles((all) => [...all, file]),
  });
  return {
    files,
    isUploading: useIsMutating({ mutationKey }) > 0,
    add(chosen: FileList | null) {
      for (const file of chosen ?? []) void attempt(() => adding.mutateAsync(file));
    },
    remove(file: Upload) {
      setFiles((all) => all.filter((each) => each !== file));
      void attempt(() => http.DELETE("/files/{file_id}", { params: { path: { file_id: file.file_id } } }));
    },
    forget: (sent: Upload[]) => setFiles((all) => all.filter((each) => !sent.includes(each))),
  };
}
