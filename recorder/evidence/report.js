// In report.html: a click on a row of the timeline seeks the video.
document.addEventListener('click', (event) => {
  const row = event.target.closest('tr[data-ms]');
  const video = document.querySelector('video');
  if (!row || !video) return;
  event.preventDefault();
  document.querySelector('tr.current')?.classList.remove('current');
  row.classList.add('current');
  video.currentTime = row.dataset.ms / 1000;
});
