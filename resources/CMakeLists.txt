# The build tree mirrors an installation, so the program finds the sample the same way in both.
foreach(file fashion_mnist.onnx config.json calibration.npz evaluation.npz labels.npy)
  configure_file(sample/${file} ${PROJECT_BINARY_DIR}/share/quantscope/sample/${file} COPYONLY)
endforeach()
