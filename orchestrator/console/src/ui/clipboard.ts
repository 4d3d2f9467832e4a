/** False if the browser refuses, as it does on plain HTTP and in some frames. */
export async function copyText(text: string) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    return false;
  }
}
