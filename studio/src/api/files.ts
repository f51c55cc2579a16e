import { ROOT, send } from "./client";

export type Upload = { file_id: string; name: string };

export async function upload(file: File): Promise<Upload> {
  const url = `${ROOT}/files?name=${encodeURIComponent(file.name)}`;
  return (await send(new Request(url, { method: "POST", body: file }))).json();
}
