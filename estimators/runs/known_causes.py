"""The fixes for failures that their last lines give away."""

from __future__ import annotations

import re

AS_OF = "or resolve packages as of the script's time, with as_of or `estimators legacy --as-of DATE`."
# Code that was written for an older library, or for a machine with a GPU.
OLD_CODE = (
    (
        r"No module named 'azureml|from 'azureml[\w.]*'|'azureml[\w.]*', which estimators provides",
        "That part of SDK v1 is not provided. `estimators migrate PATH` lists what a project uses that is not.",
    ),
    (
        r"No module named 'sklearn\.externals\.joblib|import name 'joblib'",
        "Write `import joblib`, or pin 'scikit-learn<0.23', the last with sklearn.externals.joblib.",
    ),
    (
        r"(named 'sklearn\.|import name ')(cross_validation|grid_search)'",
        "Import from sklearn.model_selection, or pin 'scikit-learn<0.20'.",
    ),
    (r"`load_boston` has been removed", "Pin 'scikit-learn<1.2'."),
    (
        r"No module named 'sklearn\.|import name '\w+' from 'sklearn",
        f"Pin the scikit-learn that it was written for, {AS_OF}",
    ),
    (
        r"module 'numpy' has no attribute '(float|int|bool|object|str|complex)'",
        r"Write `\1` for np.\1, or pin 'numpy<1.24'.",
    ),
    (r"was removed in the NumPy 2\.0|numpy\.dtype size changed|_ARRAY_API not found", "Pin 'numpy<2'."),
    (
        r"module 'tensorflow' has no attribute '(placeholder|Session|InteractiveSession|contrib|app|flags|logging|"
        r"get_default_graph|set_random_seed|ConfigProto|GPUOptions|get_variable|reset_default_graph|gfile)'|"
        r"No module named 'tensorflow\.(contrib|examples)",
        "This is TensorFlow 1 code: give framework_version='1.15', or pin 'tensorflow<2' with Python 3.7 or older.",
    ),
    (r"Descriptors can ?not be created directly", "Pin 'protobuf<3.21'."),
    (r"No module named 'keras\.|import name '\w+' from 'keras", f"Pin the Keras that it was written for, {AS_OF}"),
    (r"'(DataFrame|Series)' object has no attribute '(as_matrix|ix)'", "Use .values and .loc, or pin 'pandas<1'."),
    (r"'(DataFrame|Series)' object has no attribute '(append|iteritems)'", "Use concat and items, or pin 'pandas<2'."),
    (
        r"'scipy\.misc' has no attribute|import name '(imread|imsave|imresize|toimage)'",
        "Pin 'scipy<1.2', and add pillow.",
    ),
    (r"'PIL\.Image' has no attribute 'ANTIALIAS'", "Write Image.LANCZOS, or pin 'pillow<10'."),
    (r"import name 'PILLOW_VERSION'", "Pin 'pillow<7'."),
    (r"load\(\) missing 1 required positional argument: 'Loader'", "Use yaml.safe_load, or pin 'pyyaml<6'."),
    (r"from 'collections' \(|'collections' has no attribute", "Import it from collections.abc, or pin 'python<3.10'."),
    (r"No module named '(distutils|imp)'", "Pin 'python<3.12'."),
    (r"No module named 'pkg_resources'", "Add 'setuptools<80' to the packages."),
    (
        r"CUDA environment is not correctly set up|Torch not compiled with CUDA|Found no NVIDIA driver|"
        r"No CUDA GPUs are available|Cannot assign a device for operation",
        "The script wants a GPU, and the job has none. Set the script's own switch to the CPU, or give use_gpu=True.",
    ),
    (
        r"urlopen error|URL fetch failure",
        "The script's download failed. Put the data in place beforehand, or pass it to the job as an input.",
    ),
)
KNOWN_CAUSES = (
    *OLD_CODE,
    (
        r"No module named 'horovod",
        "Horovod is installed for MPI jobs of the entries that have it: `estimators versions`.",
    ),
    (r"No module named '(\w+)", r"Add the package that provides \1 to pip_packages or conda_packages."),
    (r"'str' object has no attribute 'decode'", "If this is an .h5 model, pin 'h5py<3'."),
    (r"[Bb]us error|SIGBUS", "The container's shared memory may be full: raise shm_size."),
    (r"ran out of memory", "Use less memory, or raise resources.memory if that is the limit."),
    (r"executable file not found|exec .* No such file", "Check that the image has that Python, and has glibc."),
    (r"\bBdbQuit\b", "A debugger needs a terminal: `estimators submit FILE --interactive`."),
    (r"InvalidCxxCompiler|Failed to find C compiler", "torch.compile needs a compiler: add 'gxx' to conda_packages."),
    (r"could not select device driver", "Install the NVIDIA Container Toolkit, or pass use_docker=False."),
)


def hint_for(message: str) -> str | None:
    found = ((re.search(pattern, message), hint) for pattern, hint in KNOWN_CAUSES)
    return next((match.expand(hint) for match, hint in found if match), None)
