import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

// Every address is relative, so that the studio also works behind a proxy's path prefix.
export default defineConfig({
  base: "./",
  plugins: [react()],
  build: {
    outDir: process.env.LOCKGATE_STUDIO ?? "../src/lockgate/server/studio",
    emptyOutDir: true,
    assetsDir: "studio",
    assetsInlineLimit: 0,
    reportCompressedSize: false,
    chunkSizeWarningLimit: 700,
    rolldownOptions: { checks: { moduleLevelDirective: false } },
  },
});
