assets = [
  'address.js',
  'controls.js',
  'dom.js',
  'findings.js',
  'main.js',
  'overview.js',
  'page.css',
  'page.html',
  'slices.js',
  'source.js',
  'state.js',
  'steps.js',
  'story.js',
  'timeline.js',
  'words.js',
]
foreach asset : assets
  runtime_parts += fs.copyfile(asset, install: true, install_dir: private_dir / 'page')
endforeach
