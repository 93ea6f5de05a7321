foreach asset : ['page.html', 'page.css', 'story.js', 'panels.js', 'timeline.js', 'main.js']
  runtime_parts += fs.copyfile(asset, install: true, install_dir: private_dir / 'page')
endforeach
